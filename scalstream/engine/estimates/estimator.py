"""When each watch's curve is fitted, for an estimate or only to move its threshold."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import partial

from scalstream.engine.estimates.curve_job import CurveJob, CurveResult
from scalstream.engine.estimates.gathering import gather_evidence, missed_at_most
from scalstream.engine.estimates.segmenting import gather_segmentations
from scalstream.engine.estimates.thresholds import Thresholds
from scalstream.engine.labelling.reviewer_stats import ReviewerStats
from scalstream.engine.labelling.watch_cases import FEWEST_RELEVANT, AllCases
from scalstream.engine.machine.questions import Questions
from scalstream.engine.machine.track_record import TrackRecord
from scalstream.engine.models.trainer import Trainer
from scalstream.engine.screening.segments import Breakdown
from scalstream.engine.state.context import Context, moment
from scalstream.engine.stream.sample import WindowSample
from scalstream.engine.stream.tallies import Tallies
from scalstream.engine.watches.events import WatchEvents
from scalstream.engine.watches.quota import AlertQuota
from scalstream.engine.watches.registry import RegisteredWatch, WatchRegistry
from scalstream.estimation.figures import Figures
from scalstream.estimation.threshold import Goal
from scalstream.messages import Estimate
from scalstream.sampling.window import SLICES

_NEWS_BETWEEN_FITS = 0.05
_MOST_JOBS_BEHIND = 1000
"""A short window on a fast stream calls for estimates faster than a worker can make them."""


@dataclass(slots=True)
class _Latest:
    """A watch's last published estimate of the stream."""

    stream_estimate: Estimate | None = None


@dataclass
class _Fits:
    """A watch's running fits, and what its last fit and last estimate had seen."""

    running: int = 0
    labels: int = 0
    goal: object = None
    published: tuple[int, int, int] | None = None
    published_at: float = -math.inf


@dataclass
class StreamEstimator:
    """Owns each watch's latest estimate of the stream, and decides when to make the next."""

    _context: Context
    _watches: WatchRegistry
    _sample: WindowSample
    _tallies: Tallies
    _quota: AlertQuota
    _cases: AllCases
    _stats: ReviewerStats
    _trainer: Trainer
    _thresholds: Thresholds
    _events: WatchEvents
    _questions: Questions
    _track_record: TrackRecord

    def __post_init__(self) -> None:
        self._latest = self._context.records.part("ledger", _Latest)
        self._fits: dict[RegisteredWatch, _Fits] = defaultdict(_Fits)

    def latest(self, watch: RegisteredWatch) -> Estimate | None:
        return self._latest[watch.number].stream_estimate

    def retire(self, watch: RegisteredWatch) -> None:
        self._latest[watch.number].stream_estimate = None

    def publish(self, now: float) -> None:
        """Estimate each watch for which anything has changed, unless the host is far behind."""
        if self._context.jobs.with_host < _MOST_JOBS_BEHIND:
            for watch in filter(self._has_news, self._watches.live.values()):
                self._fit(watch, now, with_figures=True)

    def schedule(self, now: float) -> None:
        every = self._context.settings.estimate_every
        for watch in self._watches.live.values():
            fits, cases = self._fits[watch], self._cases[watch.number]
            if fits.running:
                continue
            waited = every is not None and abs(now - fits.published_at) >= every.total_seconds()
            labels = self._stats.received(watch.number) - fits.labels
            if waited and self._has_news(watch):
                self._fit(watch, now, with_figures=True)
            elif len(cases.labelled[True]) >= FEWEST_RELEVANT and (
                labels > _NEWS_BETWEEN_FITS * len(cases.sighted) or fits.goal != watch.settings
            ):
                self._fit(watch, now, with_figures=False)

    def _stage(self, watch: RegisteredWatch) -> tuple[int, int, int]:
        slices = len(self._tallies.of(watch.number))
        verdicts = self._stats.received(watch.number) + self._track_record.verdicts(watch.number)
        return self._sample.documents_seen, verdicts, slices

    def _has_documents(self, watch: RegisteredWatch) -> bool:
        return any(tally.cells for tally in self._tallies.of(watch.number).values())

    def _has_news(self, watch: RegisteredWatch) -> bool:
        return self._fits[watch].published != self._stage(watch)

    def _fit(self, watch: RegisteredWatch, now: float, with_figures: bool) -> None:
        if self._context.jobs.failures.must_wait("estimate", watch.number):
            return
        context, window, settings = self._context, self._sample.window, watch.settings
        fits, stage, tallies = self._fits[watch], self._stage(watch), self._tallies.of(watch.number)
        if not self._has_documents(watch) or not (ranker := self._trainer.ranker()):
            if with_figures:
                self._publish_if_emptied(watch, now)
            return
        fits.running += 1
        fits.labels, fits.goal = self._stats.received(watch.number), settings
        if with_figures:
            fits.published, fits.published_at = stage, now
        newest = window.newest_period
        aged = [(newest - window.period_of(window.slices[n]), tallies[n]) for n in sorted(tallies)]
        cases = [case for _, case in sorted(self._cases[watch.number].sighted.items())]
        table, checking = self._trainer.model(watch).table, context.settings.budget.second_opinions
        machine = self._questions.of(watch.number)
        evidence = gather_evidence(aged, cases, checking, ranker.name, machine)
        daily = window.documents_per_day * self._tallies.share_ranked(watch.number)
        breakdown = Breakdown.of(context.settings, settings) if with_figures else Breakdown()
        job = CurveJob(
            evidence=evidence,
            table=table,
            goal=Goal(settings.target, settings.confident, self._quota.highest_share(watch, daily)),
            documents_per_day=daily,
            seed=context.secret.seed("curve", watch.number, *stage),
            with_figures=with_figures,
            watch=watch.number,
            turn=newest // SLICES,
            segmentations=gather_segmentations(breakdown, aged, cases),
        )
        outline = self._outline(watch, now) if with_figures else None
        then = partial(self._finish, watch, outline)
        context.jobs.submit(job, then, watch.number, partial(self._want_again, watch))

    def _want_again(self, watch: RegisteredWatch, now: float) -> None:
        """After a fit has failed. The last threshold and the last estimate stay."""
        self._fits[watch] = _Fits(running=self._fits[watch].running - 1)

    def _publish_if_emptied(self, watch: RegisteredWatch, now: float) -> None:
        """Only once no fit is running, since its older figures would replace these."""
        emptied = self.latest(watch) and not self._has_documents(watch)
        if emptied and not self._fits[watch].running and self._has_news(watch):
            self._fits[watch].published = self._stage(watch)
            empty = Figures(withheld="No document arrived in this window.")
            self._publish(watch, self._outline(watch, now), empty)

    def _outline(self, watch: RegisteredWatch, now: float) -> Estimate:
        """All of an estimate but its figures, as things stand now."""
        tallies = list(self._tallies.of(watch.number).values())
        slices = [self._sample.window.slices[tally.slice] for tally in tallies]
        spans = [t.span or (s.earliest, s.latest) for t, s in zip(tallies, slices, strict=True)]
        return Estimate(
            **watch.heading(now, "estimate", self._context.number()),
            kind="stream",
            documents_seen=self._sample.documents_seen,
            documents=sum(tally.documents for tally in tallies),
            window_start=moment(min([now, *(earliest for earliest, _ in spans)])),
            window_end=moment(min(max((latest for _, latest in spans), default=now), now)),
            prevalence=None,
            recall=None,
            precision=None,
            missed_at_most=missed_at_most(tallies, self._cases[watch.number]),
        )

    def _finish(
        self,
        watch: RegisteredWatch,
        outline: Estimate | None,
        result: CurveResult,
        now: float,
    ) -> None:
        self._fits[watch].running -= 1
        if watch.definition.retired:
            return
        self._track_record.set_reliability(watch.number, result.reliability)
        # The last outlook serves when labels have run dry, or refits would move the threshold.
        if outlook := result.outlook or self._thresholds.outlook(watch):
            self._thresholds.set_outlook(watch, outlook)
            self._trainer.aim(watch, outlook.rank)
        if outline:
            outline = outline.model_copy(
                update={"tradeoff": result.tradeoff} | vars(result.breakdown)
            )
            self._publish(watch, outline, result.figures)
            self._events.note_rise(watch, result.rise, result.rise_is_confirmed, now)
        self._publish_if_emptied(watch, now)

    def _publish(self, watch: RegisteredWatch, outline: Estimate, figures: Figures) -> None:
        update = vars(figures) | {"prior_dominated": figures.prior_dominated}
        estimate = self._latest[watch.number].stream_estimate = outline.model_copy(update=update)
        self._context.send(estimate)
