"""Each topic has a row of its own, so it keeps its place whichever others are read with it."""

import sqlite3

from scalstream.config.topic_names import SEVERAL
from scalstream.store.rows import Cursor, Input


def load(db: sqlite3.Connection, input: Input, source: str) -> Cursor | None:
    if source != SEVERAL:
        query = "SELECT body FROM cursors WHERE input = ? AND source = ?"
        row = db.execute(query, (input, source)).fetchone()
        return Cursor.model_validate_json(row[0]) if row else None
    rows = db.execute("SELECT source, body FROM cursors WHERE input = ?", (input,))
    found = {name: Cursor.model_validate_json(body) for name, body in rows}
    whole = found.pop(SEVERAL, Cursor(source=SEVERAL))
    former = {name: own.model_copy(update={"relay": None}) for name, own in found.items()}
    topics = {name: former.pop(name) for name in whole.topics}
    return whole.model_copy(update={"topics": topics, "former": former})


def save(db: sqlite3.Connection, input: Input, cursor: Cursor) -> None:
    rows = [(input, own.source, own.model_dump_json()) for own in (cursor, *cursor.topics.values())]
    db.executemany("INSERT OR REPLACE INTO cursors VALUES (?, ?, ?)", rows)
