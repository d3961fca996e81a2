"""Cold start: rounds of relevance feedback over the reservoir, until enough is found."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scalstream.engine.context import Context
from scalstream.engine.desk import Desk
from scalstream.engine.holdings import Holdings
from scalstream.engine.pacing import Pacing
from scalstream.engine.roster import Roster
from scalstream.engine.teacher import Teacher
from scalstream.engine.watcher import FEWEST_RELEVANT, Watcher
from scalstream.learning.online import OnlineModel, scores_under
from scalstream.learning.solver import LinearModel
from scalstream.sampling.reservoir import Held
from scalstream.sampling.window import SLICES
from scalstream.text.counts import count_words

_ROUNDS = 10
_ROUND_SIZE = 10
_ENOUGH_RELEVANT = 30
_LARGE_RESERVOIR = 5000
_MOST_SEARCHED = 200_000


@dataclass(frozen=True)
class SearchJob:
    texts: list[str]
    fingerprints: NDArray[np.uint64]
    idf: NDArray[np.float32]
    models: list[LinearModel]
    asked: list[NDArray[np.uint64]]

    def run(self, cache: dict[str, Any]) -> list[list[tuple[int, float]]]:
        """For each model, the places and scores of the best texts that nobody was asked about."""
        distinct = np.sort(np.unique(self.fingerprints, return_index=True)[1])
        counts = count_words([self.texts[at] for at in distinct.tolist()])
        found = []
        for model, asked in zip(self.models, self.asked, strict=True):
            scores = scores_under([OnlineModel.of(model)], counts, self.idf)[0]
            fresh = np.flatnonzero(~np.isin(self.fingerprints[distinct], asked))
            best = fresh[np.argsort(-scores[fresh], kind="stable")[:_ROUND_SIZE]]
            found.append(list(zip(distinct[best].tolist(), scores[best].tolist(), strict=True)))
        return found


class Search:
    def __init__(
        self,
        context: Context,
        roster: Roster,
        holdings: Holdings,
        teacher: Teacher,
        pacing: Pacing,
        desk: Desk,
    ) -> None:
        self._context, self._roster, self._holdings = context, roster, holdings
        self._teacher, self._pacing, self._desk = teacher, pacing, desk
        self._running = False

    def schedule(self, now: float, stream_is_quiet: bool) -> None:
        if self._running or not len(self._holdings.reservoir):
            return
        due = [w for w in self._roster.active if self._is_due(w, now, stream_is_quiet)]
        if not due:
            return
        self._teacher.prepare()
        assert self._teacher.background
        documents = self._holdings.newest(_MOST_SEARCHED)
        job = SearchJob(
            texts=[document.text for document in documents],
            fingerprints=np.array([document.fingerprint for document in documents], np.uint64),
            idf=self._teacher.background.idf,
            models=[watcher.learner.model.sparse() for watcher in due if watcher.learner],
            asked=[np.array(list(w.docket.by_fingerprint), np.uint64) for w in due],
        )
        self._running = True
        self._context.submit(job, partial(self._ask, due, documents))

    def _is_due(self, watcher: Watcher, now: float, stream_is_quiet: bool) -> bool:
        search, found = watcher.ledger.search, len(watcher.lessons[True])
        if found >= (_ENOUGH_RELEVANT if search.rounds < _ROUNDS else FEWEST_RELEVANT):
            return False
        cases = [watcher.docket.by_number[number] for number in search.cases]
        if any(map(self._desk.is_awaited, cases)) or self._affordable(watcher, now) < 1:
            return False
        arrived = self._context.totals.documents_seen - search.documents_seen
        if search.rounds >= _ROUNDS:
            return arrived >= max(self._holdings.window.full_size / SLICES, _LARGE_RESERVOIR / 5)
        # While a small reservoir is still filling, its few documents are not worth ten rounds.
        settled = stream_is_quiet or len(self._holdings.reservoir) >= _LARGE_RESERVOIR
        promising = any(case.verdict for case in cases) or (settled and bool(cases))
        return promising or arrived >= max(search.documents_seen / 2, 1) or not search.rounds

    def _affordable(self, watcher: Watcher, now: float) -> int:
        account = watcher.ledger.account
        if self._pacing.by_the_clock:
            return int(_ROUNDS * _ROUND_SIZE - account.loan)
        return int(account.available(self._pacing.pace(now)))

    def _ask(
        self,
        due: list[Watcher],
        documents: list[Held],
        found: list[list[tuple[int, float]]],
        now: float,
    ) -> None:
        self._running = False
        for watcher, best in zip(due, found, strict=True):
            if watcher not in self._roster.active:
                continue
            search = watcher.ledger.search
            search.rounds += 1
            search.documents_seen, search.cases = self._context.totals.documents_seen, []
            for place, score in best[: max(self._affordable(watcher, now), 0)]:
                if documents[place].fingerprint not in watcher.docket.by_fingerprint:
                    case = self._desk.ask_about(watcher, documents[place], score, "search", now)
                    search.cases.append(case.number)
            watcher.save()
