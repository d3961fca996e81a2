"""What is remembered of change streams: each row's last text, and deletions still to erase."""

import json
import sqlite3
from collections.abc import Collection, Mapping

CHANGE_TABLES = """
    CREATE TABLE row_texts (
        number INTEGER PRIMARY KEY, row INTEGER NOT NULL UNIQUE, text INTEGER NOT NULL
    );
    CREATE TABLE deleted_documents (id TEXT PRIMARY KEY) WITHOUT ROWID;
"""
_COUNT = "rows_remembered"


def last_texts(db: sqlite3.Connection, rows: Collection[int]) -> dict[int, int | None]:
    query = "SELECT row, text FROM row_texts WHERE row IN (SELECT value FROM json_each(?))"
    return dict(db.execute(query, [json.dumps(list(rows))]))


def remember(db: sqlite3.Connection, texts: Mapping[int, int | None], most: int) -> None:
    """Rows and texts are keyed hashes. Past `most`, the rows that changed longest ago go."""
    # A running count, since counting a million rows at each commit would be slow.
    (count,) = db.execute("SELECT value FROM facts WHERE name = ?", [_COUNT]).fetchone() or [0]
    count = int(count) - db.executemany("DELETE FROM row_texts WHERE row = ?", zip(texts)).rowcount
    kept = [(row, text) for row, text in texts.items() if text is not None]
    db.executemany("INSERT INTO row_texts VALUES (NULL, ?, ?)", kept)
    count += len(kept)
    oldest = "SELECT number FROM row_texts ORDER BY number LIMIT ?"
    db.execute(f"DELETE FROM row_texts WHERE number IN ({oldest})", [max(count - most, 0)])
    db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (_COUNT, b"%d" % min(count, most)))


def add_deleted(db: sqlite3.Connection, ids: Collection[str]) -> None:
    db.executemany("INSERT OR REPLACE INTO deleted_documents VALUES (?)", zip(ids))


def deleted(db: sqlite3.Connection) -> list[str]:
    """The ids that are still to be erased."""
    return [name for (name,) in db.execute("SELECT id FROM deleted_documents WHERE id != ''")]


def mark_erased(db: sqlite3.Connection) -> None:
    """One blank row stays, to say that the file is still to be written anew."""
    db.execute("DELETE FROM deleted_documents")
    db.execute("INSERT INTO deleted_documents VALUES ('')")


def awaits_wipe(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM deleted_documents WHERE id = ''").fetchone())


def mark_wiped(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM deleted_documents WHERE id = ''")
