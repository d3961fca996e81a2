"""One running audit: its frozen documents, and what it waits for."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from scalstream.engine.audits.jobs import Conclusion, DocumentChunk, NextRound
from scalstream.engine.labelling.cases import Case
from scalstream.engine.labelling.watch_cases import WatchCases
from scalstream.engine.watches.registry import RegisteredWatch
from scalstream.estimation.threshold import Goal
from scalstream.sampling.keys import Secret
from scalstream.sampling.sampled import NOT_COVERED
from scalstream.sampling.selection import Selection
from scalstream.scal.state import Answer, AuditState
from scalstream.text.document import Document

Cause = Literal["schedule", "demand", "drift"]

CHUNK = 10_000
"""The documents that go to the worker with one job."""


@dataclass(slots=True)
class AuditRecord:
    """What is stored of a running audit, apart from its documents' numbers."""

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


@dataclass(eq=False)
class AuditRun:
    """A running audit with its documents, in the order of their keys. The scheduler changes it."""

    watch: RegisteredWatch
    cases: WatchCases
    record: AuditRecord
    documents: Selection
    seeds: list[Document]
    busy: bool = False

    def case_at(self, position: int) -> Case | None:
        return self.cases.find(int(self.documents.fingerprints[position]))

    def asked_cases(self) -> list[Case]:
        asked = (at for past in self.record.state.history for at in past.asked)
        return list(filter(None, map(self.case_at, asked)))

    def lost_verdicts(self) -> set[int]:
        """The positions whose recorded verdict has since been retracted or erased."""
        given = (at for at, a in self.record.state.answers.items() if a.relevant is not None)
        return {at for at in given if self._verdict(at) is None}

    def open_cases(self) -> list[Case]:
        """Those of this round or, at the end, all whose verdict may still change."""
        state = self.record.state
        positions = list(state.answers) if state.finished else state.wanted
        cases = [case for position in positions if (case := self.case_at(position))]
        return [c for c in cases if c.pending and (state.finished or c.verdict is None)]

    def chunk(self, first: int, secret: Secret, tag: str) -> DocumentChunk:
        chunk = slice(first, first + CHUNK)
        keys = self.documents.keys[chunk]
        if self.record.cause == "drift":
            # The old keys would pick the labels that raised the signal, which are no fair sample.
            keys = secret.keys(self.documents.numbers[chunk].astype(np.uint64), self.record.sample)
        documents = self.documents[chunk].documents()
        return DocumentChunk(first, documents, keys, secret.fingerprint_key, tag)

    def step(self) -> NextRound | Conclusion:
        state = self.record.state
        if not state.finished:
            in_hand = set(self.record.in_hand)
            return NextRound({at: Answer(self._verdict(at), at in in_hand) for at in state.wanted})
        cells = self.documents.cells_of(self.watch.number)
        return Conclusion(
            goal=Goal(self.watch.settings.target, self.watch.settings.confident),
            verdicts={at: v for at in state.answers if (v := self._verdict(at)) is not None},
            alerted=None if (cells & NOT_COVERED).any() else cells % 2 == 1,
            stream_weights=self._stream_weights(),
        )

    def _verdict(self, position: int) -> bool | None:
        case = self.case_at(position)
        return case.verdict if case else None

    def _stream_weights(self) -> dict[int, float]:
        keys, texts = self.documents.keys, self.documents.fingerprints
        chances = {c.fingerprint: c.chance for c in self.cases.labelled[True] if c.verdict}
        positions = np.flatnonzero(np.isin(texts, np.fromiter(chances, np.uint64))).tolist()
        return {
            position: max(float(keys[-1]) / chance, 1.0)
            for position in positions
            if (chance := chances[int(texts[position])]) and keys[position] < chance
        }
