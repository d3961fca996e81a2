"""What the state file must know of Litestream, which may be copying it."""

import sqlite3


def is_replicated(db: sqlite3.Connection) -> bool:
    """Litestream copies it, or once did: it keeps this table of its own."""
    return bool(db.execute("SELECT 1 FROM sqlite_master WHERE name = '_litestream_seq'").fetchone())
