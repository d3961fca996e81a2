"""Erases text from the state file, in the running daemon or straight from a command."""

import logging
import sqlite3
from collections.abc import Sequence
from contextlib import suppress

from scalstream.daemon.keeper import Keeper
from scalstream.sampling.keys import Secret
from scalstream.store import erasure
from scalstream.store.rows import Forgotten, Rejected
from scalstream.text.counts import count_words
from scalstream.transport.decoding.records import UnusableRecordError, find, json_object
from scalstream.transport.ports import Received

log = logging.getLogger(__name__)


def forget(keeper: Keeper, ids: Sequence[str], texts: Sequence[str]) -> Forgotten:
    """Raises ValueError if the old bytes could not be wiped; asking again then finishes that."""
    key, layout = Secret(keeper.secret).fingerprint_key, keeper.config.documents
    names, fingerprints = set(ids), set(count_words(texts, key).fingerprints.tolist())

    def is_meant(row: Rejected) -> bool:
        own, strings = {f"{row.source}:{row.partition}:{row.offset}"}, []
        if layout.id_from_key and row.key:
            own.add(row.key.decode(errors="backslashreplace"))
        with suppress(UnusableRecordError):
            body = json_object(Received(row.value, len(row.value), row.time, row.offset))
            name = find(body, layout.id if row.input == "documents" else "document_id")
            if isinstance(name, str | int | float):
                own.add(str(name))
            strings = _strings(body)
        if own & names or not fingerprints:
            return bool(own & names)
        counts = count_words(strings or [row.value.decode(errors="replace")], key)
        return not fingerprints.isdisjoint(counts.fingerprints.tolist())

    def erase(db: sqlite3.Connection) -> Forgotten:
        fingerprints.update(erasure.fingerprints_named(db, names))
        return erasure.forget(db, fingerprints, is_meant)

    forgotten = keeper.revise(erase)
    log.info("forgot documents", extra=dict(forgotten))
    try:
        keeper.store.wipe()
    except OSError as error:
        raise ValueError(f"erased, but old bytes may remain; run this again. {error}") from None
    return forgotten


def expire_text(keeper: Keeper, now: float) -> None:
    """Erase what is older than `keep_text`."""
    if keeper.config.keep_text is None:
        return
    before = now - keeper.config.keep_text.total_seconds()
    cases = keeper.revise(lambda db: erasure.expire_cases(db, before))
    with keeper.store.transaction() as db:
        copies = erasure.expire_copies(db, before)
    if cases or copies:
        log.info("erased old text", extra={"asked": cases, "alerts_and_dead_letters": copies})
        try:
            keeper.store.wipe()
        except OSError as error:
            log.warning("old bytes may remain in the state file", extra={"problem": error})


def _strings(body: object) -> list[str]:
    """Wherever they are, since a dead letter's text is often not at the configured path."""
    found, waiting = [], [body]
    while waiting:
        match waiting.pop():
            case str(text):
                found.append(text)
            case dict(inner):
                waiting += inner.values()
            case list(inner):
                waiting += inner
    return found
