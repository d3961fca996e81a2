"""Cold start: rounds of relevance feedback over the reservoir, until enough is found."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from scalstream.engine.budget.labels import LabelBudget
from scalstream.engine.labelling.cases import Score
from scalstream.engine.labelling.requests import LabelRequests
from scalstream.engine.labelling.watch_cases import FEWEST_RELEVANT, AllCases
from scalstream.engine.models.trainer import Trainer
from scalstream.engine.state.context import Context
from scalstream.engine.state.failures import JobKind
from scalstream.engine.stream.sample import WindowSample
from scalstream.engine.watches.registry import RegisteredWatch, WatchRegistry
from scalstream.learning.online import OnlineModel
from scalstream.learning.ranker import Ranker
from scalstream.learning.solver import LinearModel
from scalstream.sampling.reservoir import SampledDocument
from scalstream.sampling.window import SLICES
from scalstream.text.document import DocumentList

_ROUNDS = 10
_ROUND_SIZE = 10
_ENOUGH_RELEVANT = 30
_LARGE_RESERVOIR = 5000
_MOST_SEARCHED = 200_000


@dataclass(frozen=True)
class SearchJob:
    """Finds, for each model, the best texts that nobody was asked about."""

    kind: ClassVar[JobKind] = "search"

    documents: DocumentList
    fingerprints: NDArray[np.uint64]
    ranker: Ranker
    models: list[LinearModel]
    asked: list[NDArray[np.uint64]]
    covered: list[NDArray[np.bool_]]

    def run(self, cache: dict[str, Any]) -> list[list[tuple[int, Score]]]:
        """Their places and scores."""
        distinct = np.sort(np.unique(self.fingerprints, return_index=True)[1])
        features = self.ranker.features([self.documents[at] for at in distinct.tolist()])
        found = []
        for model, asked, covered in zip(self.models, self.asked, self.covered, strict=True):
            scores = self.ranker.scores(features, [OnlineModel.of(model)])[0]
            fresh = np.flatnonzero(~np.isin(self.fingerprints[distinct], asked) & covered[distinct])
            best = fresh[np.argsort(-scores[fresh], kind="stable")[:_ROUND_SIZE]]
            found.append(
                [(int(distinct[n]), Score(float(scores[n]), self.ranker.name)) for n in best]
            )
        return found

    def only(self, place: int) -> "SearchJob":
        own = slice(place, place + 1)
        return replace(
            self, models=self.models[own], asked=self.asked[own], covered=self.covered[own]
        )


@dataclass(slots=True)
class _LastRound:
    """A watch's latest round of search: its number, when it began, and what it asked about."""

    rounds: int = 0
    documents_seen: int = 0
    cases: list[int] = field(default_factory=list)


@dataclass(slots=True)
class _Search:
    """That round, as it is stored."""

    search: _LastRound = field(default_factory=_LastRound)


@dataclass
class ColdStart:
    """Owns each watch's rounds of search."""

    _context: Context
    _watches: WatchRegistry
    _sample: WindowSample
    _budget: LabelBudget
    _cases: AllCases
    _requests: LabelRequests
    _trainer: Trainer

    def __post_init__(self) -> None:
        self._stored, self._running = self._context.records.part("ledger", _Search), False

    def restart(self, watch: RegisteredWatch) -> None:
        self._stored[watch.number].search = _LastRound()

    def schedule(self, now: float, stream_is_quiet: bool) -> None:
        if self._running or not len(self._sample.reservoir):
            return
        due = [watch for watch in self._watches.active if self._is_due(watch, now, stream_is_quiet)]
        if due and (ranker := self._trainer.ranker()):
            searched = self._sample.newest(_MOST_SEARCHED)
            job = SearchJob(
                documents=DocumentList([sampled.document for sampled in searched]),
                fingerprints=np.array([sampled.fingerprint for sampled in searched], np.uint64),
                ranker=ranker,
                models=[self._trainer.model(watch).online.sparse() for watch in due],
                asked=[np.fromiter(self._cases[w.number].by_fingerprint, np.uint64) for w in due],
                covered=[_covered(watch, searched) for watch in due],
            )
            self._running = True
            then = partial(self._ask, due, searched)
            self._context.jobs.submit_shared(job, then, [watch.number for watch in due])

    def _is_due(self, watch: RegisteredWatch, now: float, stream_is_quiet: bool) -> bool:
        last, cases = self._stored[watch.number].search, self._cases[watch.number]
        enough = _ENOUGH_RELEVANT if last.rounds < _ROUNDS else FEWEST_RELEVANT
        if len(cases.labelled[True]) >= enough:
            return False
        if self._context.jobs.failures.must_wait("search", watch.number):
            return False
        asked = list(filter(None, map(cases.numbered, last.cases)))
        if any(map(self._requests.is_awaited, asked)) or self._budget.for_search(watch, now) < 1:
            return False
        arrived = self._sample.documents_seen - last.documents_seen
        if last.rounds >= _ROUNDS:
            return arrived >= max(self._sample.window.full_size / SLICES, _LARGE_RESERVOIR / 5)
        # While a small reservoir is still filling, its few documents are not worth ten rounds.
        settled = stream_is_quiet or len(self._sample.reservoir) >= _LARGE_RESERVOIR
        promising = any(case.verdict for case in asked) or (settled and bool(asked))
        return promising or arrived >= max(last.documents_seen / 2, 1) or not last.rounds

    def _ask(
        self,
        due: list[RegisteredWatch],
        searched: list[SampledDocument],
        found: list[list[tuple[int, Score]] | None],
        now: float,
    ) -> None:
        self._running = False
        for watch, best in zip(due, found, strict=True):
            if watch.is_active and best is not None:
                stored, cases = self._stored[watch.number], self._cases[watch.number]
                asked = [
                    self._requests.ask_about(
                        watch.number, searched[at], score, "search", now
                    ).number
                    for at, score in best[: max(self._budget.for_search(watch, now), 0)]
                    if not cases.find(searched[at].fingerprint)
                ]
                seen = self._sample.documents_seen
                stored.search = _LastRound(stored.search.rounds + 1, seen, asked)


def _covered(watch: RegisteredWatch, searched: list[SampledDocument]) -> NDArray[np.bool_]:
    if not watch.settings.only:
        return np.ones(len(searched), bool)
    return np.array([watch.covers(sampled.document) for sampled in searched], bool)
