"""Hands a batch to the engine, and turns what cannot be used into dead letters."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from scalstream.config.daemon import Documents
from scalstream.config.topic_names import SEVERAL
from scalstream.daemon.stored_engine import StoredEngine
from scalstream.engine.screening.arrivals import Arrival, Arrivals
from scalstream.refusals import RefusedError
from scalstream.sampling.keys import Secret
from scalstream.store import changed_rows
from scalstream.store.rows import Count, Cursor, Gap, Input, Rejected, Replayed, RowChanges
from scalstream.transport.decoding.documents import EMPTY_TEXT
from scalstream.transport.decoding.parsing import UnusableRecordError
from scalstream.transport.decoding.records import (
    Refusal,
    dead_letter,
    decode_label,
    is_unused_part,
    record_offsets,
)
from scalstream.transport.decoding.topics import decode_topics
from scalstream.transport.decoding.versions import Recall
from scalstream.transport.kafka.receiving import RecordReceiver
from scalstream.transport.ports import (
    BATCH_PROBLEMS,
    MOST_RECORD_BYTES,
    Batch,
    Columns,
    Received,
    UnavailableError,
)

log = logging.getLogger(__name__)

_REJECTS_FORGIVEN = 9
"""For each usable document. So only a stream that is over 90% unusable is stopped."""

Rejection = UnusableRecordError | RefusedError


class WrongLayoutError(ValueError):
    """So many documents are unusable that the settings must be wrong."""


class SortedRecords(NamedTuple):
    """What a batch holds."""

    history: Arrivals
    live: Arrivals
    refused: list[tuple[Received, Rejection]]
    rows: RowChanges


class DocumentSorter:
    """Decodes documents, for the daemon or for a screener."""

    def __init__(
        self, layout: Documents, recall: Recall, secret: Secret, may_stop: bool = True
    ) -> None:
        self._layout, self._recall, self._secret, self._may_stop = layout, recall, secret, may_stop
        self._rejects = Counter[str]()
        """By topic, so that a busy one does not hide another's wrong paths."""
        self._last_rejection = ""
        self._any_accepted = False

    def total_failure(self) -> str | None:
        """Says so if documents have come, and not one of them could be used."""
        if self._rejects.total() and not self._any_accepted:
            return f"no document could be used. The last: {self._last_rejection}"
        return None

    def sort(
        self, records: Sequence[Received], cursor: Cursor, attribute_paths: Sequence[str] = ()
    ) -> SortedRecords:
        """Raises WrongLayoutError."""
        live, refused, rows = decode_topics(
            records, cursor, self._layout, attribute_paths, self._recall, self._secret
        )
        self._any_accepted |= bool(live or rows.counts)
        if refused or self._rejects.total():
            self._count_rejects(records, refused, cursor)
        is_history, offsets = np.zeros(len(live), bool), record_offsets(live)
        for name, own in cursor.by_topic.items():
            for partition, end in own.history_until.items():
                if (is_early := (offsets < end) & (live.partitions == partition)).any():
                    is_history |= is_early & (live.sources == f"{name}#{own.epoch}")
        history = live[is_history]
        return SortedRecords(history, live[~is_history] if history else live, list(refused), rows)

    def _count_rejects(
        self, records: Sequence[Received], refused: Sequence[Refusal], cursor: Cursor
    ) -> None:
        columns = Columns.of(records)
        usable = Counter(columns.topics[np.not_equal(columns.values, np.array(None))].tolist())
        for record, error in refused:
            # Of a record with many documents, a refusal may hold only the unusable ones.
            usable[record.topic] -= record.value is not None and not is_unused_part(record)
            # A stream may rightly hold a long run of tombstones, or of posts without words.
            if error.reason not in ("tombstone", EMPTY_TEXT):
                self._rejects[record.topic] += 1
                self._last_rejection = str(error)
        for topic, count in usable.items():
            self._rejects[topic] = max(self._rejects[topic] - _REJECTS_FORGIVEN * count, 0)
            limit = self._layout.of_topic(topic).stop_after_rejects
            if self._may_stop and 0 < limit <= self._rejects[topic]:
                own = [str(error) for record, error in refused if record.topic == topic]
                where = f" in {topic}" if cursor.topics else ""
                raise WrongLayoutError(
                    f"stopped reading, since nearly all documents{where}"
                    f" are unusable. The last: {own[-1] if own else self._last_rejection}."
                    " Mend [documents], with `scalstream doctor` as a guide,"
                    " and start again; or set documents.stop_after_rejects = 0 to go on"
                )


class RecordIntake:
    """Hands documents and labels to the engine, and notes the unusable ones for the next commit."""

    def __init__(self, stored: StoredEngine, may_stop: bool = True) -> None:
        self._stored, self._sorter = stored, _sorter(stored, may_stop)

    def add(self, input: Input, batch: Batch, now: float) -> None:
        """On WrongLayoutError nothing has changed, so the batch is read again after a fix."""
        refused = (self._documents if input == "documents" else self._labels)(batch, now)
        refused += [(r, UnusableRecordError(*r.problem)) for r in batch.damaged if r.problem]
        progress = self._stored.progress
        if batch.skipped:
            progress.counts[Count("skipped", input)] += batch.skipped
            if input == "documents":
                seen = self._stored.engine.status(now).documents_seen
                progress.gaps.append(Gap(seen, now, batch.skipped))
        if empty := sum(error.reason == EMPTY_TEXT for _, error in refused):
            progress.counts[Count("empty", input)] += empty
            refused = [each for each in refused if each[1].reason != EMPTY_TEXT]
        for record, error in refused:
            cursor = batch.cursor.of_topic(record.topic)
            progress.counts[Count("dead_letters", input, error.reason)] += 1
            progress.dead_letters.append(
                dead_letter(
                    "document" if input == "documents" else "label",
                    record, cursor, error.reason, str(error), now,
                )
            )  # fmt: skip
            is_record = error.reason not in BATCH_PROBLEMS
            if is_record and record.value and record.size <= MOST_RECORD_BYTES:
                progress.rejected.append(_rejected(input, record, cursor, error, now))
        if refused:
            details = {
                "input": input,
                "reasons": Counter(error.reason for _, error in refused),
                "first": progress.dead_letters[-len(refused)].origin.model_dump(),
            }
            log.warning("dead letters", extra=details)

    def total_failure(self) -> str | None:
        return self._sorter.total_failure()

    def _documents(self, batch: Batch, now: float) -> list[tuple[Received, Rejection]]:
        history, live, refused, rows = self._sorter.sort(
            batch.records, batch.cursor, self._stored.engine.attribute_paths
        )
        _ingest(self._stored, history, live, now)
        note_rows(self._stored, rows)
        return refused

    def _labels(self, batch: Batch, now: float) -> list[tuple[Received, Rejection]]:
        refused: list[tuple[Received, Rejection]] = []
        for record in batch.records:
            try:
                self._stored.engine.label(decode_label(record), now)
            except (UnusableRecordError, RefusedError) as error:
                refused.append((record, error))
        return refused


def replay_dead_letters(stored: StoredEngine, after: int, now: float) -> Replayed:
    """Try a chunk of those past this place again. Each counts as the arrival that it was."""
    chunk, outcomes = stored.store.dead_letters(after), stored.progress.retried
    history: list[Arrival] = []
    live: list[Arrival] = []
    used = unusable = 0
    sorter, outage = _sorter(stored, may_stop=False), None
    try:
        receiver = RecordReceiver(stored.config.kafka, stored.config.documents)
    except (ValueError, OSError) as error:
        raise RefusedError(str(error)) from None
    for place, row in chunk:
        if place in outcomes:  # another caller's, and not yet committed
            continue
        record = Received(
            row.value, len(row.value), row.time, row.offset, row.partition, row.key, row.source
        )
        try:
            # This is the main thread, so a registry that fails is not asked twice.
            record = record if outage else receiver.unframed(record)
        except UnavailableError as error:
            outage = str(error)
        if outage and row.value.startswith((b"\0", b"\1")):
            record = record._replace(problem=(row.reason, outage))
        try:
            if row.input == "documents":
                cursor = Cursor(source=row.source, epoch=row.epoch)
                if stored.config.reads_several_topics:
                    cursor = Cursor(source=SEVERAL, topics={row.source: cursor})
                _, arrivals, refusals, rows = sorter.sort(
                    [record], cursor, stored.engine.attribute_paths
                )
                note_rows(stored, rows)
                (history if row.history else live).extend(arrivals)
                for rest, refusal in refusals:
                    if refusal.reason != EMPTY_TEXT:
                        row = row._replace(value=rest.value or b"", key=rest.key)
                        raise refusal
            else:
                # Dated as it came, so that it cannot overrule a later correction.
                label = decode_label(record)
                judged_at = label.judged_at or datetime.fromtimestamp(row.time, UTC)
                stored.engine.label(label.model_copy(update={"judged_at": judged_at}), now)
        except (UnusableRecordError, RefusedError) as error:
            outcomes[place] = row._replace(reason=error.reason, detail=str(error))
            unusable += 1
        else:
            outcomes[place] = None
            used += 1
    _ingest(stored, history, live, now)
    return Replayed(used=used, unusable=unusable, reached=chunk[-1][0] if chunk else None)


def note_rows(stored: StoredEngine, rows: RowChanges) -> None:
    """For the next commit."""
    progress, layout = stored.progress, stored.config.documents
    progress.most_rows = layout.remember_rows
    for row, text in rows.texts:
        progress.row_texts.pop(row, None)
        progress.row_texts[row] = text
    erasing = {t for t in {topic for _, topic in rows.deleted} if layout.of_topic(t).erase_deleted}
    progress.deleted_documents += [name for name, topic in rows.deleted if topic in erasing]
    for kind, count in rows.counts.items():
        progress.counts[Count("changes", "documents", kind)] += count


def _sorter(stored: StoredEngine, may_stop: bool) -> DocumentSorter:
    def recall(rows: Collection[int]) -> dict[int, int | None]:
        with stored.store.transaction() as db:
            return changed_rows.last_texts(db, rows) | stored.progress.row_texts

    return DocumentSorter(stored.config.documents, recall, Secret(stored.secret), may_stop)


def _ingest(
    stored: StoredEngine, history: Sequence[Arrival], live: Sequence[Arrival], now: float
) -> None:
    stored.engine.ingest(history, now, history=True)
    stored.engine.ingest(live, now)


def _rejected(
    input: Input, record: Received, cursor: Cursor, error: Rejection, now: float
) -> Rejected:
    return Rejected(
        input=input,
        reason=error.reason,
        detail=str(error),
        rejected_at=now,
        source=cursor.source,
        epoch=cursor.epoch,
        partition=record.partition,
        offset=record.offset,
        time=record.time,
        history=record.offset < cursor.history_until.get(record.partition, 0),
        key=record.key,
        value=record.value or b"",
    )
