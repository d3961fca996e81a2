"""The newest unusable records, kept whole so that they can be listed and tried again."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from scalstream.store.database import format_of, read_only
from scalstream.store.reader import must_exist
from scalstream.store.rows import Rejected

MOST_KEPT_BYTES = 256 << 20
_ROW_BYTES = 1000
"""What a row counts for beside its record, so that tiny ones are bounded too."""
_COLUMNS = ", ".join(Rejected._fields)


def add(db: sqlite3.Connection, rejected: Sequence[Rejected]) -> None:
    """A row's place is a running total of bytes, so the oldest go with one indexed delete."""
    place = db.execute("SELECT coalesce(max(place), 0) FROM dead_letters").fetchone()[0]
    marks = ", ".join("?" * len(Rejected._fields))
    for row in rejected:
        place += len(row.value) + len(row.key or b"") + _ROW_BYTES
        db.execute(
            f"INSERT INTO dead_letters (place, {_COLUMNS}) VALUES (?, {marks})", (place, *row)
        )
    db.execute("DELETE FROM dead_letters WHERE place <= ?", (place - MOST_KEPT_BYTES,))


def settle(db: sqlite3.Connection, outcomes: Mapping[int, Rejected | None]) -> None:
    """By place: the row with its present reason and value, or None for one that has been used."""
    for place, row in outcomes.items():
        if row is None:
            db.execute("DELETE FROM dead_letters WHERE place = ?", (place,))
        else:
            db.execute(
                "UPDATE dead_letters SET reason = ?, detail = ?, value = ? WHERE place = ?",
                (row.reason, row.detail, row.value, place),
            )


def oldest_first(db: sqlite3.Connection, after: int = 0) -> Iterator[tuple[int, Rejected]]:
    query = f"SELECT place, {_COLUMNS} FROM dead_letters WHERE place > ? ORDER BY place"
    return ((place, Rejected(*row)) for place, *row in db.execute(query, (after,)))


def listing(
    path: Path, reason: str | None, limit: int
) -> tuple[list[tuple[str, str, int]], list[Rejected]]:
    """How many there are by input and reason, and the newest of them."""
    chosen = "FROM dead_letters WHERE reason = coalesce(?, reason)"
    with read_only(must_exist(path)) as db:
        db.execute("BEGIN")
        format_of(db, path)
        counts = db.execute(
            f"SELECT input, reason, count(*) {chosen} GROUP BY 1, 2 ORDER BY 3 DESC", (reason,)
        ).fetchall()
        rows = db.execute(
            f"SELECT {_COLUMNS} {chosen} ORDER BY place DESC LIMIT ?", (reason, limit)
        )
        return counts, list(map(Rejected._make, rows))
