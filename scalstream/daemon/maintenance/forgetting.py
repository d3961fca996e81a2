"""Erases text from the state file, in the running daemon or straight from a command."""

import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from scalstream.daemon.stored_engine import StoredEngine
from scalstream.refusals import RefusedError
from scalstream.sampling.keys import Secret
from scalstream.store import erasure, notifications, periods
from scalstream.store.period_segments import prune_segments
from scalstream.store.rows import Forgotten, Rejected
from scalstream.text.counts import fingerprints_of
from scalstream.transport.decoding.changes import row_named_by
from scalstream.transport.decoding.documents import items_of, name_of
from scalstream.transport.decoding.parsing import UnusableRecordError, parse_json, unquoted
from scalstream.transport.decoding.paths import find
from scalstream.transport.ports import Received

log = logging.getLogger(__name__)


def forget(stored: StoredEngine, ids: Sequence[str], texts: Sequence[str]) -> Forgotten:
    """Call `wipe` after it."""
    key, layout_of = Secret(stored.secret).fingerprint_key, cache(stored.config.documents.of_topic)
    names, fingerprints = set(ids), set(fingerprints_of(texts, key).tolist())
    # A record that is cut short or otherwise broken cannot be parsed, but may still quote a text.
    quoted = {
        json.dumps(text, ensure_ascii=escaped).encode(errors="replace")
        for text in texts
        for escaped in (True, False)
    }

    def is_meant(row: Rejected) -> bool:
        own, strings = {f"{row.source}:{row.partition}:{row.offset}"}, []
        layout = layout_of(row.source)
        record = Received(row.value, len(row.value), row.time, row.offset, 0, row.key, row.source)
        if layout.changes and row.input == "documents":
            own.add(row_named_by(record, layout, stored.config.reads_several_topics))
        elif layout.id_from_key and row.key:
            own.add(row.key.decode(errors="backslashreplace"))
        with suppress(UnusableRecordError):
            body = parse_json(record)
            strings = _strings(body)
            path, each = (
                (layout.id, layout.each) if row.input == "documents" else ("document_id", None)
            )
            own.add(name_of(find(body, path)))
            own.update(name_of(find(item, path)) for item in items_of(body, each))
        if own & names or not fingerprints:
            return bool(own & names)
        if not strings and any(text in row.value for text in quoted):
            return True
        found = fingerprints_of(strings or [row.value.decode(errors="replace")], key)
        return not fingerprints.isdisjoint(found.tolist())

    stored.commit(whole=True)  # so that every message is in the store
    # One transaction: the engine's commit ends it.
    with stored.store.transaction() as db:
        fingerprints |= erasure.alerted_texts(db, names)
        fingerprints |= notifications.texts_named(db, names)
        fingerprints |= stored.engine.texts_named(names, erasure.imported_cases(db, names))
        erased = stored.engine.erase(fingerprints, texts)
        erasure.erase_origins(db, erased.cases)
        periods.forget_verdicts(db, erased.cases)
        unsent = stored.notifications.fold(db, notifications.about_texts(db, fingerprints))
        forgotten = Forgotten(
            sampled=erased.sampled,
            asked=len(erased.cases),
            labels=erased.labels,
            messages=erasure.erase_messages(db, erased) + unsent,
            dead_letters=erasure.erase_dead_letters(db, is_meant),
        )
        stored.commit(whole=True)
    log.info("forgot documents", extra=dict(forgotten))
    return forgotten


def wipe(stored: StoredEngine) -> None:
    try:
        stored.store.wipe()
    except OSError as error:
        raise RefusedError(f"erased, but old bytes may remain; run this again. {error}") from None


def expire_text(stored: StoredEngine, now: float) -> None:
    """Erase what is older than `keep_text`."""
    if stored.config.keep_text is None:
        return
    before = now - stored.config.keep_text.total_seconds()
    cases = 0
    while erased := stored.engine.erase_older(before).cases:
        with stored.store.transaction() as db:
            erasure.erase_origins(db, erased)
            stored.commit()
        cases += len(erased)
    with stored.store.transaction() as db:
        copies = erasure.expire_copies(db, before)
        copies += stored.notifications.fold(db, notifications.added_before(db, before, "alerts"))
        segments = prune_segments(db, before)
        stored.commit(whole=True)
    if cases or copies or segments:
        log.info("erased old text", extra={"asked": cases, "alerts_and_dead_letters": copies})
        try:
            stored.store.wipe()
        except OSError as error:
            log.warning("old bytes may remain in the state file", extra={"problem": error})


def _strings(body: object) -> list[str]:
    """Wherever they are, since a dead letter's text is often not at the configured path."""
    found, waiting = [], [body]
    while waiting:
        match unquoted(waiting.pop()):
            case str(text):
                found.append(text)
            case dict(inner):
                waiting += inner.values()
            case list(inner):
                waiting += inner
    return found
