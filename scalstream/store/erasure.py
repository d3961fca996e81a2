"""Erases text from the tables that are not the engine's: messages, origins and dead letters."""

import base64
import json
import sqlite3
from collections.abc import Callable, Collection, Iterator
from typing import Any

from pydantic_core import to_json

from scalstream.engine.erasure import Erased
from scalstream.messages import DeadLetter
from scalstream.store import dead_letters
from scalstream.store.alerts import table as alert_table
from scalstream.store.rows import Rejected


def alerted_texts(db: sqlite3.Connection, ids: Collection[str]) -> set[int]:
    """The fingerprints of the kept and unsent alerts that have one of these document ids."""
    named = (message for _, message in _unsent(db) if message["document_id"] in ids)
    unsent = {int(message["group_id"], 16) for message in named if "group_id" in message}
    return unsent | alert_table.texts_named(db, ids)


def imported_cases(db: sqlite3.Connection, ids: Collection[str]) -> set[int]:
    origins = db.execute("SELECT case_number, body FROM label_origins")
    return {number for number, body in origins if json.loads(body)["document_id"] in ids}


def erase_origins(db: sqlite3.Connection, cases: Collection[int]) -> None:
    db.executemany("DELETE FROM label_origins WHERE case_number = ?", zip(cases))


def erase_messages(db: sqlite3.Connection, erased: Erased) -> int:
    """An unsent one still goes out, blank, so that every alert that was counted does."""
    messages = alert_table.erase(db, erased.blanks)
    for row, message in _unsent(db):
        group = message.get("group_id")
        fingerprint = int(group, 16) if group else erased.requests.get(message["id"], -1)
        if blank := erased.blanks.get(fingerprint):
            message |= {"text": blank.text, "document_id": blank.id, "fields": {}}
            db.execute("UPDATE outbox SET body = ? WHERE rowid = ?", (to_json(message), row))
            messages += 1
    return messages


def expire_copies(db: sqlite3.Connection, before: float) -> int:
    """Alerts and dead letters. The engine knows of neither."""
    alerts = alert_table.erase_older(db, before)
    letters = db.execute("DELETE FROM dead_letters WHERE rejected_at < ?", (before,))
    return alerts + letters.rowcount


def erase_dead_letters(db: sqlite3.Connection, is_meant: Callable[[Rejected], bool]) -> int:
    """One that is still unsent goes out without its bytes."""
    origins = {
        place: (row.source, row.partition, row.offset)
        for place, row in dead_letters.oldest_first(db)
        if is_meant(row)
    }
    dead_letters.settle(db, dict.fromkeys(origins))
    erased, unkept = set(origins.values()), 0
    for number, body in db.execute("SELECT number, body FROM outbox WHERE output = 'dead_letters'"):
        letter = DeadLetter.model_validate_json(body)
        origin = letter.origin.source, letter.origin.partition, letter.origin.offset
        # Not every unsent one is kept: it may be too large, pushed out, or used since.
        if letter.value_base64 and (origin in erased or is_meant(_as_rejected(letter))):
            unkept += origin not in erased
            blank = letter.model_copy(update={"value_base64": "", "truncated": True})
            db.execute("UPDATE outbox SET body = ? WHERE number = ?", (to_json(blank), number))
    return len(origins) + unkept


def _as_rejected(letter: DeadLetter) -> Rejected:
    origin, time = letter.origin, letter.time.timestamp()
    return Rejected(
        "documents" if letter.kind == "document" else "labels", letter.reason, letter.detail, time,
        origin.source, 0, origin.partition, origin.offset, time, False, None,
        base64.b64decode(letter.value_base64 or ""),
    )  # fmt: skip


def _unsent(db: sqlite3.Connection) -> Iterator[tuple[int, dict[str, Any]]]:
    with_text = "'alerts', 'label_requests', 'machine_requests'"
    query = f"SELECT rowid, body FROM outbox WHERE output IN ({with_text})"
    return ((row, json.loads(body)) for row, body in db.execute(query))
