"""The number of the last policy that this state has shared with screeners."""

import sqlite3
from contextlib import closing
from pathlib import Path

from scalstream.store.database import explained

_RESTORED = b"restored"
_SET = "INSERT OR REPLACE INTO facts VALUES ('policy', ?)"


def last_policy(db: sqlite3.Connection) -> int | None:
    """None after a restore, since the state is then meant to be older than Kafka's policy."""
    (value,) = db.execute("SELECT value FROM facts WHERE name = 'policy'").fetchone() or (b"0",)
    return None if value == _RESTORED else int(value)


def note_policy(db: sqlite3.Connection, number: int) -> None:
    db.execute(_SET, (b"%d" % number,))


def mark_restored(path: Path) -> None:
    with explained(path), closing(sqlite3.connect(path)) as db, db:
        db.execute(_SET, (_RESTORED,))
