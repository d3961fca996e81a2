"""Keeps the models current: a step for each label as it lands, and a full refit now and then."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scalstream.engine.context import Context
from scalstream.engine.holdings import Holdings
from scalstream.engine.learner import Background, Learner
from scalstream.engine.roster import Roster
from scalstream.engine.watcher import Watcher
from scalstream.learning.online import OnlineModel, scores_under
from scalstream.learning.solver import LinearModel
from scalstream.learning.training import PRESUMED, TrainingSet
from scalstream.review.cases import Case
from scalstream.sampling.window import SLICES
from scalstream.text.counts import count_words, fingerprints_of
from scalstream.text.weights import weigh

_BACKGROUND = 10_000
_GROWTH_BETWEEN_REFITS = 1.1
_REPLAYED_OF_EACH_KIND = 1
_MOST_LESSONS_OF_EACH_KIND = 20_000
_MOST_STEPS_AT_ONCE = 500
_ADOPTED_AT_ONCE = 8
"""Scored together for speed. Each is in memory twice meanwhile."""


@dataclass(frozen=True)
class RefitJob:
    idf: NDArray[np.float32]
    sets: list[TrainingSet]

    def run(self, cache: dict[str, Any]) -> list[LinearModel]:
        return [training.fit(self.idf) for training in self.sets]


class Teacher:
    def __init__(self, context: Context, roster: Roster, holdings: Holdings) -> None:
        self._context, self._roster, self._holdings = context, roster, holdings
        self.background: Background | None = None
        self._background_position = 0
        self._fitted_lessons: dict[int, int] = {}
        self._learned_meanwhile: dict[int, list[Case]] | None = None
        """While a refit runs, the lessons that it lacks."""

    def prepare(self, arriving: Sequence[str] = ()) -> None:
        """Give each watch a model that knows every label so far."""
        if self.background is None:
            if not arriving and not len(self._holdings.reservoir):
                return
            self.background = self._fresh_background(arriving)
        for watcher in self._roster.live.values():
            if watcher.learner is None:
                fitted = self._training_set(watcher, self.background).fit(self.background.idf)
                outlook = watcher.ledger.outlook
                watcher.learner = Learner(fitted, self.background, outlook.rank if outlook else 0)
                watcher.unlearned = []
            elif watcher.unlearned:
                self._step(watcher, watcher.unlearned)
                if self._learned_meanwhile and watcher.number in self._learned_meanwhile:
                    self._learned_meanwhile[watcher.number] += watcher.unlearned
                watcher.unlearned = []

    def score(self, watcher: Watcher, texts: Sequence[str]) -> list[float]:
        assert self.background
        assert watcher.learner
        scores: list[float] = watcher.learner.score(
            count_words(texts), self.background.idf
        ).tolist()
        return scores

    def schedule(self) -> None:
        """Refit the watches whose labels have grown, or all of them if the idf is out of date."""
        if self.background is None or self._learned_meanwhile is not None:
            return
        due = list(self._roster.live.values())
        if self._background_is_stale():
            background = self._fresh_background()
        else:
            background, due = self.background, list(filter(self._has_outgrown_its_fit, due))
        if due:
            self._learned_meanwhile = {watcher.number: [] for watcher in due}
            job = RefitJob(background.idf, [self._training_set(w, background) for w in due])
            self._context.submit(job, lambda models, _: self._adopt(due, models, background))

    def _adopt(self, due: list[Watcher], models: list[LinearModel], background: Background) -> None:
        assert self.background
        assert self._learned_meanwhile is not None
        new_idf = background is not self.background
        old_idf, self.background = self.background.idf, background
        changes = [
            (w, w.learner, fitted) for w, fitted in zip(due, models, strict=True) if w.learner
        ]
        for at in range(0, len(changes), _ADOPTED_AT_ONCE):
            lot = changes[at : at + _ADOPTED_AT_ONCE]
            refits = [OnlineModel.of(fitted) for _, _, fitted in lot]
            before = scores_under([old.model for _, old, _ in lot], background.counts, old_idf)
            after = scores_under(refits, background.counts, background.idf)
            for (watcher, learner, _), refit, was, now in zip(
                lot, refits, before, after, strict=True
            ):
                learner.adopt(refit, was, now)
                self._step(watcher, self._learned_meanwhile[watcher.number])
        for watcher in self._roster.live.values():
            if new_idf and watcher not in due:  # it was added while the job ran
                watcher.learner = None
        self._learned_meanwhile = None
        self.prepare()

    def _step(self, watcher: Watcher, cases: list[Case]) -> None:
        assert self.background
        assert watcher.learner
        random = self._context.random("replay", watcher.number, watcher.lesson_count)
        lessons = []
        # More than that, as from an import, is left to the refit that it brings on.
        for case in [case for case in cases if case.lesson is not None][-_MOST_STEPS_AT_ONCE:]:
            lessons.append(case)
            for lots in random.random((_REPLAYED_OF_EACH_KIND, 2)).tolist():
                kinds = zip(watcher.lessons.values(), lots, strict=True)
                lessons += [past[int(lot * len(past))] for past, lot in kinds if past]
        if lessons:
            rows = weigh(count_words([case.text for case in lessons]), self.background.idf)
            relevant = [bool(case.lesson) for case in lessons]
            watcher.learner.model = watcher.learner.model.taught(rows, relevant)

    def _has_outgrown_its_fit(self, watcher: Watcher) -> bool:
        fitted = self._fitted_lessons.get(watcher.number, 0)
        return watcher.refit_wanted or watcher.lesson_count > _GROWTH_BETWEEN_REFITS * fitted

    def _background_is_stale(self) -> bool:
        since = self._context.totals.documents_seen - self._background_position
        a_slice = max(self._holdings.window.full_size / SLICES, _BACKGROUND / SLICES)
        due = since >= max(min(self._background_position, a_slice), 1)
        return due and len(self._holdings.reservoir) > 0

    def _fresh_background(self, arriving: Sequence[str] = ()) -> Background:
        self._background_position = self._context.totals.documents_seen + len(arriving)
        texts = list(arriving[:_BACKGROUND])
        newest = self._holdings.newest(_BACKGROUND - len(texts))
        fingerprints = np.append(
            fingerprints_of(texts, self._context.secret.fingerprint_key),
            np.fromiter([held.fingerprint for held in newest], np.uint64, len(newest)),
        )
        return Background.of(texts + [held.text for held in newest], fingerprints, self.background)

    def _training_set(self, watcher: Watcher, background: Background) -> TrainingSet:
        self._fitted_lessons[watcher.number], watcher.refit_wanted = watcher.lesson_count, False
        watch, docket = watcher.watch, watcher.docket
        kinds = watcher.lessons.values()
        cases = [case for kind in kinds for case in kind[-_MOST_LESSONS_OF_EACH_KIND:]]
        cases.sort(key=lambda case: case.number)
        random = self._context.random("presumed", watcher.number, self._background_position)
        drawn = random.permutation(len(background.texts))[:PRESUMED].tolist()
        fingerprints = background.counts.fingerprints
        presumed = [
            background.texts[at]
            for at in drawn
            if int(fingerprints[at]) not in docket.by_fingerprint
        ]
        return TrainingSet(
            seeds=[watch.query, *watch.examples],
            presumed=[*watch.counterexamples, *presumed],
            texts=[case.text for case in cases],
            relevant=[bool(case.lesson) for case in cases],
        )
