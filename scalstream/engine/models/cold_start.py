"""Cold start: rounds of relevance feedback over the reservoir, until enough is found."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from scalstream.engine.budget.labels import LabelBudget
from scalstream.engine.labelling.cases import Score
from scalstream.engine.labelling.requests import LabelRequests
from scalstream.engine.labelling.watch_cases import FEWEST_RELEVANT, AllCases
from scalstream.engine.models.trainer import Trainer
from scalstream.engine.screening.segments import covered
from scalstream.engine.state.context import Context
from scalstream.engine.state.failures import JobKind
from scalstream.engine.stream.sample import WindowSample
from scalstream.engine.watches.registry import RegisteredWatch, WatchRegistry
from scalstream.learning.online import OnlineModel
from scalstream.learning.ranker import Ranker
from scalstream.learning.solver import LinearModel
from scalstream.sampling.selection import Selection
from scalstream.sampling.window import SLICES
from scalstream.text.document import DocumentColumns

_ROUNDS = 10
_ROUND_SIZE = 10
_ENOUGH_RELEVANT = 30
_LARGE_RESERVOIR = 5000
_MOST_SEARCHED = 200_000
_SEARCHED_AT_ONCE = 20_000
"""More would hold up screening while they are sent to the worker."""

Found = list[tuple[int, Score]]
"""The places and scores of a watch's best texts."""


@dataclass(frozen=True)
class _Query:
    """What one watch searches with."""

    model: LinearModel
    asked: NDArray[np.uint64]
    only: Mapping[str, tuple[str, ...]] | None


@dataclass(frozen=True)
class SearchJob:
    """Finds, for each model, the best of some texts that nobody was asked about."""

    kind: ClassVar[JobKind] = "search"

    documents: DocumentColumns
    fingerprints: NDArray[np.uint64]
    ranker: Ranker
    queries: list[_Query]

    def run(self, cache: dict[str, Any]) -> list[Found]:
        distinct = np.sort(np.unique(self.fingerprints, return_index=True)[1])
        documents, found = self.documents[distinct], []
        features = self.ranker.features(documents)
        for query in self.queries:
            scores = self.ranker.scores(features, [OnlineModel.of(query.model)])[0]
            unasked = ~np.isin(self.fingerprints[distinct], query.asked)
            fresh = np.flatnonzero(unasked & covered(query.only, documents))
            best = fresh[np.argsort(-scores[fresh], kind="stable")[:_ROUND_SIZE]]
            found.append(
                [(int(distinct[n]), Score(float(scores[n]), self.ranker.name)) for n in best]
            )
        return found

    def only(self, place: int) -> "SearchJob":
        return replace(self, queries=[self.queries[place]])


@dataclass
class _RunningSearch:
    """A search that is under way."""

    searched: Selection
    ranker: Ranker
    queries: dict[RegisteredWatch, _Query]
    """A watch whose job has failed drops out."""
    best: dict[RegisteredWatch, Found] = field(default_factory=dict)
    met_erasure: bool = False
    """An erasure does not reach those of its documents that have left the reservoir."""

    def add(self, first: int, found: list[Found | None]) -> None:
        for watch, more in zip(list(self.queries), found, strict=True):
            if more is None:
                del self.queries[watch]
                continue
            both = self.best.get(watch, []) + [(first + at, score) for at, score in more]
            by_text = {int(self.searched.fingerprints[each[0]]): each for each in reversed(both)}
            ordered = sorted(by_text.values(), key=lambda each: (-each[1].logit, each[0]))
            self.best[watch] = ordered[:_ROUND_SIZE]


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
        self._stored = self._context.records.part("ledger", _Search)
        self._running: _RunningSearch | None = None

    def note_erasure(self) -> None:
        if self._running:
            self._running.met_erasure = True

    def restart(self, watch: RegisteredWatch) -> None:
        self._stored[watch.number].search = _LastRound()

    def schedule(self, now: float, stream_is_quiet: bool) -> None:
        if self._running or not len(self._sample.reservoir):
            return
        due = [watch for watch in self._watches.active if self._is_due(watch, now, stream_is_quiet)]
        if due and (ranker := self._trainer.ranker()):
            queries = {
                watch: _Query(
                    self._trainer.model(watch).online.sparse(),
                    np.fromiter(self._cases[watch.number].by_fingerprint, np.uint64),
                    watch.settings.only,
                )
                for watch in due
            }
            self._running = _RunningSearch(self._sample.newest(_MOST_SEARCHED), ranker, queries)
            self._search(self._running, 0)

    def _search(self, search: _RunningSearch, first: int) -> None:
        def go_on(found: list[Found | None], now: float) -> None:
            search.add(first, found)
            if search.queries and chunk.stop < len(search.searched):
                self._search(search, chunk.stop)
            else:
                self._ask(search, now)

        chunk = slice(first, first + _SEARCHED_AT_ONCE)
        documents, texts = search.searched[chunk].documents(), search.searched.fingerprints[chunk]
        job = SearchJob(documents, texts, search.ranker, list(search.queries.values()))
        self._context.jobs.submit_shared(job, go_on, [watch.number for watch in search.queries])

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

    def _ask(self, search: _RunningSearch, now: float) -> None:
        self._running, searched = None, search.searched
        for watch in search.queries:
            if watch.is_active:
                stored, cases = self._stored[watch.number], self._cases[watch.number]
                asked = [
                    self._requests.ask_about(
                        watch.number, searched[at], score, "search", now
                    ).number
                    for at, score in search.best[watch][
                        : max(self._budget.for_search(watch, now), 0)
                    ]
                    if not search.met_erasure or self._sample.numbered(searched[[at]].numbers)
                    if not cases.find(searched[at].fingerprint)
                ]
                seen = self._sample.documents_seen
                stored.search = _LastRound(stored.search.rounds + 1, seen, asked)
