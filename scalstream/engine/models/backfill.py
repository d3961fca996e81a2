"""Encodes stored texts that lack an embedding: history, imports, and all from before an encoder."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from scalstream.engine.labelling.cases import Case
from scalstream.engine.labelling.watch_cases import AllCases
from scalstream.engine.models.trainer import Trainer
from scalstream.engine.state.context import Context
from scalstream.engine.state.failures import JobKind
from scalstream.engine.stream.sample import WindowSample
from scalstream.engine.watches.registry import WatchRegistry
from scalstream.learning.embeddings import Encoder, embeddings_of, has_embedding

_TEXTS_IN_A_JOB = 250
"""A few seconds' work, since refits and estimates wait behind it."""
_FIRST_RENEWAL = 10_000
"""By then the ranker's own sample has its embeddings, and the rest only serve audits."""


@dataclass(frozen=True)
class EncodeJob:
    """Encodes some texts."""

    kind: ClassVar[JobKind] = "encoding"

    encoder: Encoder
    texts: list[str]

    def run(self, cache: dict[str, Any]) -> list[str]:
        return embeddings_of(self.texts, self.encoder)


@dataclass
class Backfill:
    """Owns the list of what is still to encode: cases, then the reservoir from its newest."""

    _context: Context
    _watches: WatchRegistry
    _sample: WindowSample
    _cases: AllCases
    _trainer: Trainer

    def __post_init__(self) -> None:
        self._waiting: list[Case | int] = []
        """The next is last. A number is that of a sampled document."""
        self._may_lack, self._running, self._sampled_done = True, False, 0

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    def look_again(self) -> None:
        """After a text was stored without passing the encoder."""
        self._may_lack = True

    def schedule(self) -> None:
        if not (encoder := self._context.encoder) or self._running:
            return
        if self._may_lack and not self._waiting:
            self._waiting, self._may_lack, self._sampled_done = self._lacking(), False, 0
        if chunk := self._next():
            self._running = True
            job = EncodeJob(encoder, [text for _, text in chunk])
            self._context.jobs.submit(job, partial(self._store, chunk))

    def _lacking(self) -> list[Case | int]:
        tag, sample = self._context.tag, self._sample
        cases = (self._cases[watch.number] for watch in self._watches.live.values())
        sampled = sample.reservoir.everything()
        embeddings = sampled.documents().column("embedding")
        return [
            *sampled.numbers[[not (own and own.startswith(tag)) for own in embeddings]].tolist(),
            *(
                c
                for own in cases
                for c in own.by_number.values()
                if not has_embedding(c.document, tag)
            ),
        ]

    def _next(self) -> list[tuple[Case | int, str]]:
        chunk: list[tuple[Case | int, str]] = []
        while self._waiting and not chunk:
            items = self._waiting[-_TEXTS_IN_A_JOB:]
            del self._waiting[-_TEXTS_IN_A_JOB:]
            numbers = np.array(sorted(item for item in items if isinstance(item, int)), np.int64)
            chunk += [(item, item.text) for item in items if isinstance(item, Case)]
            chunk += [(each.number, each.document.text) for each in self._sample.numbered(numbers)]
        return chunk

    def _store(
        self, chunk: list[tuple[Case | int, str]], embeddings: list[str], now: float
    ) -> None:
        self._running, before = False, self._sampled_done
        by_number = {}
        for (item, text), embedding in zip(chunk, embeddings, strict=True):
            if isinstance(item, Case):
                if item.text == text:  # or else it was erased meanwhile
                    self._cases[item.watch].set_embedding(item, embedding)
            else:
                by_number[item] = embedding
        for sampled in self._sample.set_embeddings(by_number):
            self._sampled_done += 1
            for own in self._cases.values():  # it may have been asked about meanwhile
                if case := own.by_fingerprint.get(sampled.fingerprint):
                    own.set_embedding(case, by_number[sampled.number])
        finished = not self._waiting and before < _FIRST_RENEWAL and self._sampled_done
        if finished or before < _FIRST_RENEWAL <= self._sampled_done:
            self._trainer.renew()
        self.schedule()
