"""Hands a batch to the engine, and turns what cannot be used into dead letters."""

import logging
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

from scalstream.config.daemon import Documents
from scalstream.daemon.stored_engine import StoredEngine
from scalstream.engine.screening.arrivals import Arrival
from scalstream.refusals import RefusedError
from scalstream.store.rows import Count, Cursor, Gap, Input, Rejected, Replayed
from scalstream.transport.decoding.documents import EMPTY_TEXT
from scalstream.transport.decoding.parsing import UnusableRecordError
from scalstream.transport.decoding.records import (
    dead_letter,
    decode_label,
    document_decoder,
    record_offset,
)
from scalstream.transport.ports import MOST_RECORD_BYTES, Batch, Received

log = logging.getLogger(__name__)

_REJECTS_FORGIVEN = 9
"""For each usable document. So only a stream that is over 90% unusable is stopped."""

Rejection = UnusableRecordError | RefusedError


class WrongLayoutError(ValueError):
    """So many documents are unusable that the settings must be wrong."""


class DocumentSorter:
    """Decodes documents, for the daemon or for a screener."""

    def __init__(self, layout: Documents) -> None:
        self._layout = layout
        self._rejects = 0
        self._last_rejection = ""
        self._any_accepted = False

    def total_failure(self) -> str | None:
        """Says so if documents have come, and not one of them could be used."""
        if self._rejects and not self._any_accepted:
            return f"no document could be used. The last: {self._last_rejection}"
        return None

    def sort(
        self, records: Sequence[Received], cursor: Cursor, attribute_paths: Sequence[str] = ()
    ) -> tuple[list[Arrival], list[Arrival], list[tuple[Received, Rejection]]]:
        """Into history, live arrivals and unusable records. Raises WrongLayoutError."""
        history: list[Arrival] = []
        live, refused = document_decoder(cursor, self._layout, None, attribute_paths)(records)
        # A stream may rightly hold a long run of tombstones, or of posts without words.
        faults = [error for _, error in refused if error.reason not in ("tombstone", EMPTY_TEXT)]
        self._rejects = max(self._rejects + len(faults) - _REJECTS_FORGIVEN * len(live), 0)
        self._last_rejection = str(faults[-1]) if faults else self._last_rejection
        self._any_accepted |= bool(live)
        if until := cursor.history_until:
            history = [each for each in live if record_offset(each) < until.get(each.partition, 0)]
        if history:
            live = [each for each in live if record_offset(each) >= until.get(each.partition, 0)]
        if 0 < self._layout.stop_after_rejects <= self._rejects:
            raise WrongLayoutError(
                f"stopped reading, since nearly all documents are unusable. The last:"
                f" {self._last_rejection}. Mend [documents], with `scalstream doctor` as a guide,"
                " and start again; or set documents.stop_after_rejects = 0 to go on"
            )
        return history, live, list(refused)


class RecordIntake:
    """Hands documents and labels to the engine, and notes the unusable ones for the next commit."""

    def __init__(self, stored: StoredEngine, layout: Documents | None = None) -> None:
        self._stored, self._sorter = stored, DocumentSorter(layout or stored.config.documents)

    def add(self, input: Input, batch: Batch, now: float) -> None:
        """On WrongLayoutError nothing has changed, so the batch is read again after a fix."""
        refused = (self._documents if input == "documents" else self._labels)(batch, now)
        progress, cursor = self._stored.progress, batch.cursor
        if batch.skipped:
            progress.counts[Count("skipped", input)] += batch.skipped
            if input == "documents":
                seen = self._stored.engine.status(now).documents_seen
                progress.gaps.append(Gap(seen, now, batch.skipped))
        if empty := sum(error.reason == EMPTY_TEXT for _, error in refused):
            progress.counts[Count("empty", input)] += empty
            refused = [each for each in refused if each[1].reason != EMPTY_TEXT]
        for record, error in refused:
            progress.counts[Count("dead_letters", input, error.reason)] += 1
            progress.dead_letters.append(
                dead_letter(
                    "document" if input == "documents" else "label",
                    record, cursor, error.reason, str(error), now,
                )
            )  # fmt: skip
            if record.value and record.size <= MOST_RECORD_BYTES:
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
        history, live, refused = self._sorter.sort(
            batch.records, batch.cursor, self._stored.engine.attribute_paths
        )
        _ingest(self._stored, history, live, now)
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
    for place, row in chunk:
        if place in outcomes:  # another caller's, and not yet committed
            continue
        record = Received(row.value, len(row.value), row.time, row.offset, row.partition, row.key)
        try:
            if row.input == "documents":
                cursor = Cursor(source=row.source, epoch=row.epoch)
                layout, paths = stored.config.documents, stored.engine.attribute_paths
                arrivals, refusals = document_decoder(cursor, layout, None, paths)([record])
                (history if row.history else live).extend(arrivals)
                for rest, refusal in refusals:
                    if refusal.reason != EMPTY_TEXT:
                        row = row._replace(value=rest.value or b"")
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
