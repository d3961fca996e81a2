"""When each watch's curve is fitted, for an estimate or only to move its threshold."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from scalstream.engine.context import Context, moment
from scalstream.engine.roster import Roster
from scalstream.engine.tally import gather_evidence, missed_at_most
from scalstream.engine.watcher import FEWEST_RELEVANT, Watcher
from scalstream.estimation.curve import Curve
from scalstream.estimation.evidence import Evidence
from scalstream.estimation.figures import Figures, draw_relevant, figures_of
from scalstream.estimation.forecast import budget_advice, factor_needed
from scalstream.estimation.threshold import Goal, Outlook, aim
from scalstream.messages import Estimate
from scalstream.sampling.ranks import RANK_CENTRES, RankTable
from scalstream.sampling.window import SLICES, Window

_DRAWS_FOR_FIGURES = 600
_DRAWS_FOR_THRESHOLD = 150
_NEWS_BETWEEN_FITS = 0.05
_CAP_USED = 0.95
_MOST_JOBS_BEHIND = 1000
"""A short window on a fast stream calls for estimates faster than a worker can make them."""


@dataclass(frozen=True)
class CurveJob:
    evidence: Evidence
    table: RankTable
    goal: Goal
    seed: int
    with_figures: bool
    watch: int
    turn: int
    """Rises once in each length of the window."""

    def run(self, cache: dict[str, Any]) -> tuple[Outlook | None, Figures]:
        random = np.random.default_rng(self.seed)
        curve = Curve.fit(self.evidence, *self.evidence.labels)
        draws = _DRAWS_FOR_FIGURES if self.with_figures else _DRAWS_FOR_THRESHOLD
        coefficients = curve.posterior.draw(draws, random)
        informed = self.evidence.relevant_drawn >= FEWEST_RELEVANT
        scores = self.table.score_at(RANK_CENTRES)
        outlook = aim(curve, coefficients, scores, self.goal) if informed else None
        if not self.with_figures:
            return outlook, Figures()
        relevant = draw_relevant(self.evidence, curve.terms.chances(coefficients), random)
        figures = figures_of(self.evidence, relevant)
        if figures.prior_dominated:
            labels = int((~np.isnan(self.evidence.verdicts)).sum())
            # The advice is rough, and costs more than the estimate, so it serves for a while.
            name, basis = f"advice {self.watch}", (self.turn, labels.bit_length())
            if name not in cache or cache[name][0] != basis:
                cache[name] = basis, factor_needed(self.evidence, curve, labels, random)
            figures.warnings.append(budget_advice(self.evidence, labels, cache[name][1]))
        return outlook, figures


@dataclass
class _Progress:
    """What the last fit, and the last estimate, had seen."""

    running: int = 0
    labels: int = 0
    goal: object = None
    published: tuple[int, int, int] | None = None
    published_at: float = -np.inf


class Estimates:
    def __init__(self, context: Context, roster: Roster, window: Window) -> None:
        self._context, self._roster, self._window = context, roster, window
        self._progress: dict[int, _Progress] = {}

    def publish(self, now: float) -> None:
        """Estimate each watch for which anything has changed, unless the host is far behind."""
        if self._context.jobs_with_host >= _MOST_JOBS_BEHIND:
            return
        for watcher in self._roster.live.values():
            if self._has_news(watcher):
                self._fit(watcher, now, with_figures=True)

    def schedule(self, now: float) -> None:
        every = self._context.settings.estimate_every
        for watcher in self._roster.live.values():
            progress = self._progress_of(watcher)
            if progress.running:
                continue
            waited = every is not None and abs(now - progress.published_at) >= every.total_seconds()
            labels = watcher.ledger.received - progress.labels
            if waited and self._has_news(watcher):
                self._fit(watcher, now, with_figures=True)
            elif len(watcher.lessons[True]) >= FEWEST_RELEVANT and (
                labels > _NEWS_BETWEEN_FITS * len(watcher.sighted) or progress.goal != watcher.watch
            ):
                self._fit(watcher, now, with_figures=False)

    def _progress_of(self, watcher: Watcher) -> _Progress:
        return self._progress.setdefault(watcher.number, _Progress())

    def _stage(self, watcher: Watcher) -> tuple[int, int, int]:
        return self._context.totals.documents_seen, watcher.ledger.received, len(watcher.tallies)

    def _has_news(self, watcher: Watcher) -> bool:
        return self._progress_of(watcher).published != self._stage(watcher)

    def _fit(self, watcher: Watcher, now: float, with_figures: bool) -> None:
        context, window, watch = self._context, self._window, watcher.watch
        progress, stage = self._progress_of(watcher), self._stage(watcher)
        if not watcher.tallies or watcher.learner is None:
            if with_figures:
                self._publish_if_emptied(watcher, now)
            return
        progress.running += 1
        progress.labels, progress.goal = watcher.ledger.received, watch
        if with_figures:
            progress.published, progress.published_at = stage, now
        newest = window.newest_period
        tallies = [
            (newest - window.period_of(window.slices[number]), tally)
            for number, tally in sorted(watcher.tallies.items())
        ]
        cases = sorted(watcher.sighted.values(), key=lambda case: case.number)
        cap = watch.max_alerts_per_day
        allowed = _CAP_USED * cap / window.documents_per_day if cap else 1.0
        job = CurveJob(
            evidence=gather_evidence(tallies, cases, context.settings.budget.second_opinions),
            table=watcher.learner.table,
            goal=Goal(watch.target, watch.confident, allowed),
            seed=context.secret.seed("curve", watcher.number, *stage),
            with_figures=with_figures,
            watch=watcher.number,
            turn=newest // SLICES,
        )
        outline = self._outline(watcher, now) if with_figures else None
        context.submit(job, partial(self._finish, watcher, outline))

    def _publish_if_emptied(self, watcher: Watcher, now: float) -> None:
        """Only once no fit is running, since its older figures would take this one's place."""
        progress = self._progress_of(watcher)
        emptied = watcher.ledger.stream_estimate and not watcher.tallies
        if emptied and not progress.running and self._has_news(watcher):
            progress.published = self._stage(watcher)
            empty = Figures(withheld="No document arrived in this window.")
            self._publish(watcher, self._outline(watcher, now), empty)

    def _outline(self, watcher: Watcher, now: float) -> Estimate:
        """All of an estimate but its figures, as things stand now."""
        tallies = list(watcher.tallies.values())
        slices = [self._window.slices[tally.slice] for tally in tallies]
        return Estimate(
            **watcher.heading(now, "estimate", self._context.number()),
            kind="stream",
            documents_seen=self._context.totals.documents_seen,
            documents=sum(sum(tally.cells.values()) for tally in tallies),
            window_start=moment(min((piece.earliest for piece in slices), default=now)),
            window_end=moment(max((piece.latest for piece in slices), default=now)),
            prevalence=None,
            recall=None,
            precision=None,
            missed_at_most=missed_at_most(tallies, watcher.docket),
        )

    def _finish(
        self,
        watcher: Watcher,
        outline: Estimate | None,
        result: tuple[Outlook | None, Figures],
        now: float,
    ) -> None:
        self._progress_of(watcher).running -= 1
        if watcher.definition.retired:
            return
        outlook, figures = result
        if outlook and watcher.learner:
            watcher.ledger.outlook = outlook
            watcher.save()
        # Also when labels have run dry, or the threshold would creep with every refit.
        if watcher.ledger.outlook and watcher.learner:
            watcher.learner.aim_at(watcher.ledger.outlook.rank)
        if outline:
            self._publish(watcher, outline, figures)
        self._publish_if_emptied(watcher, now)

    def _publish(self, watcher: Watcher, outline: Estimate, figures: Figures) -> None:
        estimate = outline.model_copy(
            update={
                "prevalence": figures.prevalence,
                "recall": figures.recall,
                "precision": figures.precision,
                "withheld": figures.withheld,
                "prior_dominated": figures.prior_dominated,
                "warnings": figures.warnings,
            }
        )
        watcher.ledger.stream_estimate = estimate
        watcher.save()
        self._context.journal.messages.append(estimate)
