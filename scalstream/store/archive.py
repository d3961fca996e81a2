"""The cases that the engine no longer holds in memory."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from scalstream.engine.state.archive import ArchiveChanges, IdKind
from scalstream.store.database import explained

_KNOWN = (-1, 0, 1)
_IN_RECORDS = "SELECT key AS number, body FROM records WHERE kind = 'case'"


def every_case(db: sqlite3.Connection) -> str:
    """A query for the `number` and `body` of each case. Earlier formats have no archive."""
    if db.execute("SELECT 1 FROM sqlite_master WHERE name = 'archived_cases'").fetchone():
        return f"{_IN_RECORDS} UNION ALL SELECT number, body FROM archived_cases"
    return _IN_RECORDS


def move_cases(db: sqlite3.Connection, changes: ArchiveChanges) -> None:
    if changes.fetched:
        db.executemany("DELETE FROM archived_cases WHERE number = ?", zip(changes.fetched))
        db.executemany("DELETE FROM archived_ids WHERE number = ?", zip(changes.fetched))
    if changes.added:
        rows = [(*case[:2], _signed(case.fingerprint), *case[3:-1]) for case in changes.added]
        db.executemany("INSERT INTO archived_cases VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
        ids = [(case.number, int(kind), id) for case in changes.added for kind, id in case.ids]
        db.executemany("INSERT INTO archived_ids VALUES (?, ?, ?)", ids)


class StoredArchive:
    """The engine's `Archive`, in the state file."""

    def __init__(self, db: sqlite3.Connection, path: Path) -> None:
        self._db, self._path = db, path

    def numbered(self, number: int) -> list[bytes]:
        return self._bodies("archived_cases WHERE number = ?", number)

    def with_text(self, watch: int, fingerprint: int) -> list[bytes]:
        chosen = "archived_cases WHERE watch = ? AND fingerprint = ?"
        return self._bodies(chosen, watch, _signed(fingerprint))

    def with_id(self, watch: int, kind: IdKind, id: str, most: int | None) -> list[bytes]:
        chosen = (
            "archived_ids CROSS JOIN archived_cases USING (number)"
            " WHERE id = ? AND kind = ? AND watch = ? LIMIT ?"
        )
        return self._bodies(chosen, id, int(kind), watch, most or -1)

    def newest(self, watch: int, label: bool, count: int) -> list[bytes]:
        chosen = "archived_cases WHERE watch = ? AND label = ? ORDER BY number DESC LIMIT ?"
        return self._bodies(chosen, watch, label, count)

    def known(
        self, watch: int, but: Collection[int]
    ) -> tuple[NDArray[np.uint64], NDArray[np.int8]]:
        # As strings, since a Python object for each row would slow every start.
        query = "SELECT group_concat(fingerprint) FROM archived_cases WHERE watch = ? AND known = ?"
        if but:
            query += f" AND number NOT IN ({', '.join(map(str, but))})"
        with explained(self._path):
            joined = [self._db.execute(query, (watch, each)).fetchone()[0] for each in _KNOWN]
        by_verdict = [np.fromstring(each or "", np.int64, sep=",") for each in joined]
        texts = np.concatenate(by_verdict).view(np.uint64)
        verdicts = np.repeat(np.array(_KNOWN, np.int8), list(map(len, by_verdict)))
        order = np.argsort(texts, kind="stable")
        return texts[order], verdicts[order]

    def last_used_before(self, time: float) -> Iterator[tuple[int, int, int]]:
        query = (
            "SELECT watch, number, fingerprint FROM archived_cases"
            " WHERE last_used < ? ORDER BY last_used"
        )
        with explained(self._path), closing(self._db.execute(query, [time])) as rows:
            yield from ((watch, number, text % 2**64) for watch, number, text in rows)

    def _bodies(self, chosen: str, *values: object) -> list[bytes]:
        with explained(self._path):
            try:
                return [body for (body,) in self._db.execute(f"SELECT body FROM {chosen}", values)]
            except (UnicodeEncodeError, OverflowError):  # SQLite cannot have stored such a value
                return []


def _signed(fingerprint: int) -> int:
    """SQLite's integers have a sign."""
    return fingerprint - (fingerprint >> 63 << 64)
