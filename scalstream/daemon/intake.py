"""Hands a batch to the engine, and turns what cannot be used into dead letters."""

import logging
from collections import Counter
from typing import Literal

from scalstream.config.daemon import Documents
from scalstream.engine.arrivals import Arrival
from scalstream.engine.changes import LabelRejectedError
from scalstream.engine.core import Engine
from scalstream.messages import DeadLetter
from scalstream.store.rows import Count, Input
from scalstream.store.writer import Progress
from scalstream.transport.decoding import (
    UnusableRecordError,
    dead_letter,
    decode_document,
    decode_label,
)
from scalstream.transport.ports import Batch, Received

log = logging.getLogger(__name__)


class WrongLayoutError(ValueError):
    """So many documents in a row are unusable that the settings must be wrong."""


class Intake:
    def __init__(self, engine: Engine, layout: Documents) -> None:
        self._engine, self._layout = engine, layout
        self._rejected_in_a_row = 0
        self._last_rejection = ""
        self._any_accepted = False

    def take(self, input: Input, batch: Batch, progress: Progress, now: float) -> None:
        """On WrongLayoutError nothing has changed, so the batch is read again after a fix."""
        letters = (self._documents if input == "documents" else self._labels)(batch, now)
        progress.dead_letters += letters
        if batch.skipped:
            progress.counts[Count("skipped", input)] += batch.skipped
        reasons = Counter(letter.reason for letter in letters)
        for reason, count in reasons.items():
            progress.counts[Count("dead_letters", input, reason)] += count
        if letters:
            first = letters[0].origin.model_dump()
            log.warning("dead letters", extra={"input": input, "reasons": reasons, "first": first})

    def total_failure(self) -> str | None:
        """Says so if documents have come, and not one of them could be used."""
        if self._rejected_in_a_row and not self._any_accepted:
            return f"no document could be used. The last: {self._last_rejection}"
        return None

    def _documents(self, batch: Batch, now: float) -> list[DeadLetter]:
        history: list[Arrival] = []
        live: list[Arrival] = []
        letters = []
        for record in batch.records:
            try:
                arrival = decode_document(record, batch.cursor, self._layout)
            except UnusableRecordError as error:
                letters.append(_letter("document", record, batch, error, now))
                # A compacted topic may rightly hold a long run of tombstones.
                if error.reason != "tombstone":
                    self._rejected_in_a_row += 1
                    self._last_rejection = str(error)
                continue
            self._rejected_in_a_row, self._any_accepted = 0, True
            is_history = record.offset < batch.cursor.history_until.get(record.partition, 0)
            (history if is_history else live).append(arrival)
        if 0 < self._layout.stop_after_rejects <= self._rejected_in_a_row:
            raise WrongLayoutError(
                f"stopped reading after {self._rejected_in_a_row:,} unusable documents in a row."
                f" The last: {self._last_rejection}. Mend [documents] and start again, or set"
                " documents.stop_after_rejects = 0 to go on"
            )
        if history:
            self._engine.ingest(history, now, history=True)
        if live:
            self._engine.ingest(live, now)
        return letters

    def _labels(self, batch: Batch, now: float) -> list[DeadLetter]:
        letters = []
        for record in batch.records:
            try:
                self._engine.label(decode_label(record), now)
            except (UnusableRecordError, LabelRejectedError) as error:
                letters.append(_letter("label", record, batch, error, now))
        return letters


def _letter(
    kind: Literal["document", "label"],
    record: Received,
    batch: Batch,
    error: UnusableRecordError | LabelRejectedError,
    now: float,
) -> DeadLetter:
    return dead_letter(kind, record, batch.cursor, error.reason, str(error), now)
