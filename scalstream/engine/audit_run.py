"""One running audit: its frozen documents, and what it waits for."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from scalstream.engine.audit_jobs import Conclusion, Documents, NextRound
from scalstream.engine.watcher import Watcher
from scalstream.estimation.cells import unpack
from scalstream.estimation.threshold import Goal
from scalstream.review.cases import Case
from scalstream.sampling.keys import Secret
from scalstream.sampling.reservoir import Held
from scalstream.scal.state import Answer, AuditState

Cause = Literal["schedule", "demand", "drift"]

LOT = 30_000
"""The documents that go to the worker with one job."""


@dataclass(slots=True)
class AuditRecord:
    id: str
    cause: Cause
    started: float
    documents_seen: int
    window: tuple[float, float]
    sample: str
    seeds: list[str]
    state: AuditState
    warnings: list[str]
    asked: bool = False
    """The present round's requests have been made."""
    in_hand: list[int] = field(default_factory=list)


class AuditRun:
    def __init__(
        self, watcher: Watcher, record: AuditRecord, documents: list[Held], numbers: list[int]
    ) -> None:
        self.watcher, self.record, self.documents = watcher, record, documents
        self.numbers = numbers
        self.busy = False

    def case_at(self, position: int) -> Case | None:
        return self.watcher.docket.by_fingerprint.get(self.documents[position].fingerprint)

    def open_cases(self) -> list[Case]:
        """Those of this round or, at the end, all whose verdict may still change."""
        state = self.record.state
        positions = list(state.answers) if state.finished else state.wanted
        cases = [case for position in positions if (case := self.case_at(position))]
        return [c for c in cases if c.pending and (state.finished or c.verdict is None)]

    def lot(self, first: int, secret: Secret) -> Documents:
        documents = self.documents[first : first + LOT]
        keys = np.array([document.key for document in documents])
        if self.record.cause == "drift":
            # The labels that raised the signal are no fair sample.
            numbers = np.array(self.numbers[first : first + LOT], np.uint64)
            keys = secret.keys(numbers, self.record.sample)
        return Documents(first, [held.text for held in documents], keys, secret.fingerprint_key)

    def step(self) -> NextRound | Conclusion:
        state = self.record.state
        if not state.finished:
            in_hand = set(self.record.in_hand)
            return NextRound({at: Answer(self._verdict(at), at in in_hand) for at in state.wanted})
        watch, number = self.watcher.watch, self.watcher.number
        cells = [document.cell_for(number) for document in self.documents]
        screened = None not in cells
        return Conclusion(
            goal=Goal(watch.target, watch.confident),
            verdicts={at: v for at in state.answers if (v := self._verdict(at)) is not None},
            alerted=unpack(np.array(cells))[2] if screened else None,
            stream_weights=self._stream_weights(),
        )

    def _verdict(self, position: int) -> bool | None:
        case = self.case_at(position)
        return case.verdict if case else None

    def _stream_weights(self) -> dict[int, float]:
        cutoff = self.documents[-1].key  # they are in the order of their keys
        chances = {c.fingerprint: c.chance for c in self.watcher.lessons[True] if c.verdict}
        return {
            position: max(cutoff / chance, 1.0)
            for position, document in enumerate(self.documents)
            if (chance := chances.get(document.fingerprint)) and document.key < chance
        }
