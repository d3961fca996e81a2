"""Each watch's counts and sample by the hour, which outlive the window. They hold no text."""

import sqlite3
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from pydantic_core import from_json

from scalstream.engine.erasure import blank
from scalstream.engine.state.period_log import (
    CaseOutcome,
    CountedHour,
    PeriodLog,
    TimedAnswer,
    TimedSighting,
    WatchMark,
)
from scalstream.store.archive import every_case
from scalstream.store.packed_counts import added, counts_in
from scalstream.store.period_segments import add_segments, prune_segments
from scalstream.text.document import Document

MOST_ROWS = {"period_counts": 2_000_000, "period_sightings": 2_000_000}
MOST_MARKS = 10_000
"""For all watches together. Beyond them the oldest go early."""
_WITHIN = "WHERE hour >= ? AND hour < ? AND watch = ? ORDER BY hour"


class StoredPeriod(NamedTuple):
    """All that is kept of one watch's arrivals between two times."""

    counts: tuple[tuple[CountedHour, bytes], ...]
    """Oldest first, and for `counts_in`."""
    sample: tuple[tuple[TimedSighting, CaseOutcome], ...]
    answers: tuple[tuple[int, int, float, bytes], ...]
    """A machine judge's: the hour, the outcome, the worth and the cells."""


def add_to_periods(db: sqlite3.Connection, log: PeriodLog, now: float) -> None:
    for counted, cells in log.counts.items():
        _add_cells(db, "period_counts", "hour, watch, ranker", counted, cells)
    for answered, cells in log.answers.items():
        _add_cells(db, "period_answers", "hour, watch, outcome, worth", answered, cells)
    add_segments(db, log.segments)
    statements: dict[str, list[tuple[object, ...]]] = {
        "DELETE FROM period_sightings WHERE case_number = ? AND slice = ?": [*log.void],
        "INSERT INTO period_sightings VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET"
        " copies = copies + ?6, variance = variance + ?7, chance = coalesce(?8, chance)": [
            *log.sightings
        ],
        "UPDATE period_sightings SET chance = ?3"
        " WHERE case_number = ?1 AND slice = ?2 AND chance IS NOT NULL": [
            (*draw, chance) for draw, chance in log.chances.items()
        ],
        # The engine drops a machine's answer with its slice, but here it stays.
        "INSERT INTO period_outcomes SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7"
        " WHERE EXISTS (SELECT 1 FROM period_sightings WHERE case_number = ?1)"
        " ON CONFLICT DO UPDATE SET score = ?2, ranker = ?3, votes = ?4,"
        " answer_hour = coalesce(?5, answer_hour), answer_cell = coalesce(?6, answer_cell),"
        " answer = coalesce(?7, answer)": [
            (case, each.score, each.ranker, bytes(each.votes), *(each.answer or [None] * 3))
            for case, each in log.outcomes.items()
        ],
        "INSERT INTO period_marks VALUES (?, ?, ?)": [
            (mark.watch, now if mark.time is None else mark.time, mark.change) for mark in log.marks
        ],
    }
    for statement, rows in statements.items():
        if rows:
            db.executemany(statement, rows)


def _add_cells(
    db: sqlite3.Connection, table: str, columns: str, key: tuple[object, ...], cells: Counter[int]
) -> None:
    marks = ", ".join("?" * len(key))
    row = db.execute(f"SELECT cells FROM {table} WHERE ({columns}) = ({marks})", key).fetchone()
    query = f"INSERT INTO {table} VALUES ({marks}, ?) ON CONFLICT DO UPDATE"
    db.execute(f"{query} SET cells = excluded.cells", (*key, added(row[0] if row else b"", cells)))


def prune_periods(db: sqlite3.Connection, before: float) -> None:
    """Counts and sample go together, so that what stays is whole."""
    for table, most in MOST_ROWS.items():
        query = f"SELECT hour + 1 FROM {table} ORDER BY hour DESC LIMIT 1 OFFSET ?"
        if overflow := db.execute(query, [most]).fetchone():
            before = max(before, overflow[0])
    db.execute("DELETE FROM period_counts WHERE hour < ?", [before])
    db.execute("DELETE FROM period_answers WHERE hour < ?", [before])
    prune_segments(db, before)
    db.execute(
        "DELETE FROM period_outcomes"
        " WHERE case_number IN (SELECT case_number FROM period_sightings WHERE hour < ?1)"
        " AND NOT EXISTS (SELECT 1 FROM period_sightings AS later"
        " WHERE later.case_number = period_outcomes.case_number AND hour >= ?1)",
        [before],
    )
    db.execute("DELETE FROM period_sightings WHERE hour < ?", [before])
    db.execute(
        "DELETE FROM period_marks"
        " WHERE time < ? OR rowid <= (SELECT max(rowid) FROM period_marks) - ?",
        [before, MOST_MARKS],
    )


def forget_verdicts(db: sqlite3.Connection, cases: Collection[int]) -> None:
    """Only for `forget`. After `keep_text` they stay, without a text, as other counts do."""
    query = "UPDATE period_outcomes SET votes = x'', answer = NULL WHERE case_number = ?"
    db.executemany(query, zip(cases))


def has_periods(db: sqlite3.Connection) -> bool:
    """A file of an earlier format has none, until a daemon has opened it."""
    return bool(db.execute("SELECT 1 FROM sqlite_master WHERE name = 'period_counts'").fetchone())


def hours_on_record(db: sqlite3.Connection, watch: int) -> tuple[int, int] | None:
    """The first and the last."""
    query = "SELECT hour FROM period_counts WHERE watch = ? ORDER BY hour {} LIMIT 1"
    first, last = (db.execute(query.format(way), [watch]).fetchone() for way in ("ASC", "DESC"))
    return (first[0], last[0]) if first else None


def stored_period(db: sqlite3.Connection, watch: int, start: float, end: float) -> StoredPeriod:
    rows = db.execute(f"SELECT * FROM period_counts {_WITHIN}, rowid", (start, end, watch))
    counts = tuple((CountedHour(*row[:3]), row[3]) for row in rows)
    query = f"SELECT hour, outcome, worth, cells FROM period_answers {_WITHIN}"
    answers = tuple(db.execute(query, (start, end, watch)))
    return StoredPeriod(counts, tuple(stored_sample(db, watch, start, end)), answers)


def stored_sample(
    db: sqlite3.Connection, watch: int, start: float, end: float
) -> Iterator[tuple[TimedSighting, CaseOutcome]]:
    query = f"SELECT * FROM period_sightings JOIN period_outcomes USING (case_number) {_WITHIN}"
    for *seen, score, ranker, votes, hour, cell, said in db.execute(query, (start, end, watch)):
        answer = None if said is None else TimedAnswer(hour, cell, said)
        yield TimedSighting(*seen), CaseOutcome(score, ranker, tuple(map(bool, votes)), answer)


def documents_between(db: sqlite3.Connection, watch: int, start: float, end: float) -> int:
    rows = db.execute(f"SELECT cells FROM period_counts {_WITHIN}", (start, end, watch))
    return sum(sum(counts_in(cells).values()) for (cells,) in rows)


def sampled_document(db: sqlite3.Connection, case: int) -> Document:
    """From the engine's record. That alone has the text, so that erasing it there is enough."""
    row = db.execute(f"SELECT body FROM ({every_case(db)}) WHERE number = ?", [case]).fetchone()
    if row is None:  # an erased case is not archived
        return blank(case)
    body = from_json(row[0])
    fields, attributes = body["fields"], body.get("attributes")
    return Document(body["document_id"], body["text"], fields, attributes=attributes)


def sampled_field_names(db: sqlite3.Connection, watches: Collection[int]) -> list[str]:
    """Of fields and attributes, and of all time, since the config may have named others before."""
    rows = db.execute(
        "SELECT DISTINCT json_extract(CAST(body AS TEXT), '$.watch'), field.key"
        f" FROM ({every_case(db)}), (SELECT '$.fields' AS path UNION SELECT '$.attributes')"
        " AS kind, json_each(CAST(body AS TEXT), kind.path) AS field"
        " WHERE field.key IS NOT NULL"
    )
    return sorted({name for watch, name in rows if watch in watches})


def copies_and_chance(db: sqlite3.Connection, case: int) -> tuple[float, float | None]:
    """All of a text's arrivals on record, and its π if it was ever drawn."""
    query = "SELECT sum(copies), max(chance) FROM period_sightings WHERE case_number = ?"
    copies, chance = db.execute(query, [case]).fetchone()
    return copies, chance


def stored_marks(db: sqlite3.Connection, watch: str, start: float, end: float) -> list[WatchMark]:
    """With the times at which records were found to be lost."""
    query = (
        "SELECT * FROM (SELECT * FROM period_marks WHERE watch = ?1 UNION ALL SELECT ?1, noticed,"
        " printf('up to %,d earlier records were found to be deleted unread', records) FROM gaps)"
        " WHERE time >= ?2 AND time < ?3 ORDER BY time"
    )
    return list(map(WatchMark._make, db.execute(query, (watch, start, end))))
