"""Hands a batch to the engine, and turns what cannot be used into dead letters."""

import logging
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

from scalstream.config.daemon import Documents
from scalstream.daemon.keeper import Keeper
from scalstream.engine.arrivals import Arrival
from scalstream.engine.changes import LabelRejectedError
from scalstream.store.rows import Count, Cursor, Gap, Input, Rejected, Replayed
from scalstream.transport.decoding.records import (
    UnusableRecordError,
    dead_letter,
    decode_document,
    decode_label,
    document_decoder,
)
from scalstream.transport.ports import MOST_RECORD_BYTES, Batch, Received

log = logging.getLogger(__name__)

_REJECTS_FORGIVEN = 9
"""For each usable document. So only a stream that is over 90% unusable is stopped."""

Refusal = UnusableRecordError | LabelRejectedError


class WrongLayoutError(ValueError):
    """So many documents are unusable that the settings must be wrong."""


class Sorter:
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
        self, records: Sequence[Received], cursor: Cursor
    ) -> tuple[list[Arrival], list[Arrival], list[tuple[Received, Refusal]]]:
        """Into history, live arrivals and unusable records. Raises WrongLayoutError."""
        history: list[Arrival] = []
        live: list[Arrival] = []
        refused: list[tuple[Received, Refusal]] = []
        decode = document_decoder(cursor, self._layout)
        for record in records:
            try:
                live.append(decode(record))
            except UnusableRecordError as error:
                refused.append((record, error))
                # A compacted topic may rightly hold a long run of tombstones.
                if error.reason != "tombstone":
                    self._rejects += 1
                    self._last_rejection = str(error)
                continue
            if self._rejects:
                self._rejects = max(self._rejects - _REJECTS_FORGIVEN, 0)
        self._any_accepted |= bool(live)
        if until := cursor.history_until:
            history = [each for each in live if each.offset < until.get(each.partition, 0)]
        if history:
            live = [each for each in live if each.offset >= until.get(each.partition, 0)]
        if 0 < self._layout.stop_after_rejects <= self._rejects:
            raise WrongLayoutError(
                f"stopped reading, since nearly all documents are unusable. The last:"
                f" {self._last_rejection}. Mend [documents], with `scalstream doctor` as a guide,"
                " and start again; or set documents.stop_after_rejects = 0 to go on"
            )
        return history, live, refused


class Intake:
    def __init__(self, keeper: Keeper, layout: Documents | None = None) -> None:
        self._keeper, self._sorter = keeper, Sorter(layout or keeper.config.documents)

    def take(self, input: Input, batch: Batch, now: float) -> None:
        """On WrongLayoutError nothing has changed, so the batch is read again after a fix."""
        refused = (self._documents if input == "documents" else self._labels)(batch, now)
        progress, cursor = self._keeper.progress, batch.cursor
        if batch.skipped:
            progress.counts[Count("skipped", input)] += batch.skipped
            if input == "documents":
                seen = self._keeper.engine.status(now).documents_seen
                progress.gaps.append(Gap(seen, now, batch.skipped))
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

    def _documents(self, batch: Batch, now: float) -> list[tuple[Received, Refusal]]:
        history, live, refused = self._sorter.sort(batch.records, batch.cursor)
        _ingest(self._keeper, history, live, now)
        return refused

    def _labels(self, batch: Batch, now: float) -> list[tuple[Received, Refusal]]:
        refused: list[tuple[Received, Refusal]] = []
        for record in batch.records:
            try:
                self._keeper.engine.label(decode_label(record), now)
            except (UnusableRecordError, LabelRejectedError) as error:
                refused.append((record, error))
        return refused


def replay_dead_letters(keeper: Keeper, after: int, now: float) -> Replayed:
    """Try a lot of those past this place again. Each counts as the arrival that it was."""
    lot, outcomes = keeper.store.dead_letters(after), keeper.progress.retried
    history: list[Arrival] = []
    live: list[Arrival] = []
    used = unusable = 0
    for place, row in lot:
        if place in outcomes:  # another caller's, and not yet committed
            continue
        record = Received(row.value, len(row.value), row.time, row.offset, row.partition, row.key)
        try:
            if row.input == "documents":
                cursor = Cursor(source=row.source, epoch=row.epoch)
                arrival = decode_document(record, cursor, keeper.config.documents)
                (history if row.history else live).append(arrival)
            else:
                # Dated as it came, so that it cannot overrule a later correction.
                label = decode_label(record)
                judged_at = label.judged_at or datetime.fromtimestamp(row.time, UTC)
                keeper.engine.label(label.model_copy(update={"judged_at": judged_at}), now)
        except (UnusableRecordError, LabelRejectedError) as error:
            outcomes[place] = row._replace(reason=error.reason, detail=str(error))
            unusable += 1
        else:
            outcomes[place] = None
            used += 1
    _ingest(keeper, history, live, now)
    return Replayed(used=used, unusable=unusable, reached=lot[-1][0] if lot else None)


def _ingest(
    keeper: Keeper, history: Sequence[Arrival], live: Sequence[Arrival], now: float
) -> None:
    keeper.engine.ingest(history, now, history=True)
    keeper.engine.ingest(live, now)


def _rejected(
    input: Input, record: Received, cursor: Cursor, error: Refusal, now: float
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
