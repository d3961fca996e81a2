"""Takes documents' text out of the state file, on request or by age.

A record is blanked and not deleted, since samples and tallies refer to it. Its verdicts go with
its text, so that estimates treat it as they treat a request that nobody answered.
"""

import json
import secrets
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

from pydantic_core import to_json

from scalstream.messages import DeadLetter
from scalstream.review.cases import Case
from scalstream.review.queue import QueueState
from scalstream.sampling.reservoir import Held
from scalstream.store import dead_letters
from scalstream.store.records import each, save
from scalstream.store.rows import Forgotten, Rejected

ERASED_ID = "erased"
_MESSAGES = {"recent_alerts": "1", "outbox": "output IN ('alerts', 'label_requests')"}


class _Blank(NamedTuple):
    """Stands for one text in all of its records. It is random, and so tells nothing of it."""

    fingerprint: int
    text: str

    @classmethod
    def new(cls) -> "_Blank":
        fingerprint = secrets.randbits(63)
        return cls(fingerprint, f"(This document was erased; skip it. {fingerprint:016x})")


def fingerprints_named(db: sqlite3.Connection, ids: Collection[str]) -> set[int]:
    """Of every text that the state file has under one of these ids."""
    found = {held.fingerprint for _, held in each(db, "document", Held) if held.id in ids}
    origins = db.execute("SELECT case_number, body FROM label_origins")
    imported = {number for number, body in origins if json.loads(body)["document_id"] in ids}
    for _, case in each(db, "case", Case):
        named = [case.document_id, *(request.document_id for request in case.requests)]
        if case.number in imported or any(name in ids for name in named):
            found.add(case.fingerprint)
    for _, _, message in _messages(db):
        if message["document_id"] in ids and "group_id" in message:
            found.add(int(message["group_id"], 16))
    return found


def forget(
    db: sqlite3.Connection, fingerprints: Collection[int], is_meant: Callable[[Rejected], bool]
) -> Forgotten:
    """Every copy of these texts, under any id, and the dead letters that are meant."""
    blanks: dict[int, _Blank] = defaultdict(_Blank.new)
    documents = 0
    for key, held in each(db, "document", Held):
        if held.fingerprint in fingerprints:
            fingerprint, text = blanks[held.fingerprint]
            blank = held._replace(fingerprint=fingerprint, text=text, id=ERASED_ID, fields=None)
            save(db, "document", key, blank)
            documents += 1

    cases = [case for _, case in each(db, "case", Case) if case.fingerprint in fingerprints]
    requests = {request.id: case.fingerprint for case in cases for request in case.requests}
    _blank_cases(db, cases, blanks)

    messages = 0
    for table, row, message in _messages(db):
        group = message.get("group_id")
        if (original := int(group, 16) if group else requests.get(message["id"])) in fingerprints:
            assert original is not None
            message |= {"text": blanks[original].text, "document_id": ERASED_ID, "fields": {}}
            if table == "outbox":  # it still goes out, so that every alert that was counted does
                query = "UPDATE outbox SET body = ? WHERE rowid = ?"
                db.execute(query, (to_json(message), row))
            else:
                db.execute("DELETE FROM recent_alerts WHERE rowid = ?", (row,))
            messages += 1

    return Forgotten(
        sampled=documents,
        asked=len(cases),
        labels=sum(len(case.opinions) for case in cases),
        messages=messages,
        dead_letters=_erase_dead_letters(db, is_meant),
    )


def expire_cases(db: sqlite3.Connection, before: float) -> int:
    """Those last asked or judged before this time, unless the window or an audit needs them."""
    held = {document.fingerprint for _, document in each(db, "document", Held)}
    cases = [
        case
        for _, case in each(db, "case", Case)
        if (case.requests or case.opinions)
        and not (case.sightings or case.pending or case.fingerprint in held)
        and max([r.made for r in case.requests] + [o.judged for o in case.opinions]) < before
    ]
    _blank_cases(db, cases, defaultdict(_Blank.new))
    return len(cases)


def expire_copies(db: sqlite3.Connection, before: float) -> int:
    """Recent alerts and dead letters. The engine knows of neither."""
    alerts = db.execute("DELETE FROM recent_alerts WHERE time < ?", (before,))
    letters = db.execute("DELETE FROM dead_letters WHERE rejected_at < ?", (before,))
    return alerts.rowcount + letters.rowcount


def _erase_dead_letters(db: sqlite3.Connection, is_meant: Callable[[Rejected], bool]) -> int:
    """One that is still unsent goes out without its bytes."""
    origins = {
        place: (row.source, row.partition, row.offset)
        for place, row in dead_letters.oldest_first(db)
        if is_meant(row)
    }
    dead_letters.settle(db, dict.fromkeys(origins))
    erased = set(origins.values())
    for number, body in db.execute("SELECT number, body FROM outbox WHERE output = 'dead_letters'"):
        letter = DeadLetter.model_validate_json(body)
        if (letter.origin.source, letter.origin.partition, letter.origin.offset) in erased:
            blank = letter.model_copy(update={"value_base64": "", "truncated": True})
            db.execute("UPDATE outbox SET body = ? WHERE number = ?", (to_json(blank), number))
    return len(origins)


def _blank_cases(db: sqlite3.Connection, cases: list[Case], blanks: dict[int, _Blank]) -> None:
    for case in cases:
        fingerprint, text = blanks[case.fingerprint]
        blank = Case(
            case.number, case.watch, fingerprint, text, ERASED_ID,
            sightings=case.sightings, tracked=True, score=case.score, chance=case.chance,
            alerted=True,
        )  # fmt: skip
        save(db, "case", case.number, blank)
        db.execute("DELETE FROM label_origins WHERE case_number = ?", (case.number,))
    numbers = {case.number for case in cases}
    for key, queue in each(db, "queue", QueueState):
        for reader in (queue.topic, *queue.reviewers.values()):
            if reader.stretch and any(number in numbers for number, _ in reader.stretch.left):
                reader.stretch = None
                save(db, "queue", key, queue)


def _messages(db: sqlite3.Connection) -> Iterator[tuple[str, int, dict[str, Any]]]:
    for table, condition in _MESSAGES.items():
        for row, body in db.execute(f"SELECT rowid, body FROM {table} WHERE {condition}"):
            yield table, row, json.loads(body)
