"""Many rows in one statement, so that SQLite journals each page once."""

import sqlite3
from collections.abc import Sequence
from itertools import chain

_ROWS_AT_ONCE = (256, 16, 1)
"""Only these, so that few statements are ever prepared."""


def insert(db: sqlite3.Connection, into: str, rows: Sequence[Sequence[object]]) -> None:
    """`into` is an INSERT up to its VALUES."""
    done = 0
    for size in _ROWS_AT_ONCE:
        while len(rows) - done >= size:
            marks = ",".join([f"({','.join('?' * len(rows[0]))})"] * size)
            db.execute(f"{into} VALUES {marks}", [*chain.from_iterable(rows[done : done + size])])
            done += size
