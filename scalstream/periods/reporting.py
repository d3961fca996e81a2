"""Puts a report together from the state file, whether or not the daemon runs."""

from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from scalstream.config.engine import Settings
from scalstream.engine.screening.segments import Breakdown
from scalstream.estimation.change import change_between
from scalstream.periods.calendar import LocalTime, periods_in
from scalstream.periods.dates import Days, days_named, holding
from scalstream.periods.fitting import FittedPeriod, PeriodSegments, fit_period
from scalstream.periods.record import RecordedWatch, nothing_on_record, recorded_watches
from scalstream.refusals import RefusedError
from scalstream.report.period_words import name_of
from scalstream.report.periods import (
    PeriodChange,
    PeriodEstimate,
    PeriodLength,
    PeriodMark,
    PeriodReport,
    WatchPeriods,
    compared_period,
)
from scalstream.report.words import only_in_words
from scalstream.store.database import read_only
from scalstream.store.period_segments import stored_segments
from scalstream.store.periods import sampled_document, stored_marks, stored_period

_FITS_KEPT = 500


@dataclass(frozen=True)
class ReportRequest:
    """The dates are as they were typed."""

    time: LocalTime
    by: PeriodLength = "week"
    since: str | None = None
    until: str | None = None
    against: str | None = None
    watch: str | None = None


@dataclass
class PeriodReporter:
    """Owns the fits of periods that have not changed since. Any thread may call it."""

    state: Path
    settings: Settings
    _fits: dict[int, FittedPeriod] = field(default_factory=dict)
    _fitting: Lock = field(default_factory=Lock)

    def report(self, wanted: ReportRequest, with_segments: bool = True) -> PeriodReport:
        """Segments take most of the time, and change no other figure."""
        time, baseline = wanted.time, None
        days = time.days(wanted.since, wanted.until, wanted.by)
        if wanted.against:
            baseline = holding(days_named(wanted.against, time.day_of(time.now)).first, wanted.by)
        recorded = recorded_watches(self.state, wanted.watch)
        if baseline and recorded and not any(w.days_within(baseline, time) for w in recorded):
            asked = f"{name_of(baseline.first, wanted.by)}, to compare with"
            raise RefusedError(nothing_on_record(recorded, time, asked))
        watches = [
            self._periods_of(watch, own, baseline, wanted, with_segments)
            for watch in recorded
            if (own := watch.days_within(days, time))
        ]
        return PeriodReport(
            time=time.moment(time.now),
            by=wanted.by,
            time_zone=time.zone.key,
            first_day=min((each.periods[0].first_day for each in watches), default=days.first),
            last_day=max((each.periods[-1].last_day for each in watches), default=days.last),
            against=baseline.first if baseline else None,
            watches=watches,
            withheld=None if watches else nothing_on_record(recorded, time),
        )

    def _periods_of(
        self,
        watch: RecordedWatch,
        days: Days,
        baseline: Days | None,
        wanted: ReportRequest,
        with_segments: bool,
    ) -> WatchPeriods:
        time, periods = wanted.time, periods_in(days, wanted.by)
        other = baseline or holding(periods[0].first, wanted.by, -1)
        breakdown = Breakdown.of(self.settings, watch.settings) if with_segments else Breakdown()
        fits = {
            each: self._fit(watch.number, *time.bounds(each), breakdown)
            for each in dict.fromkeys([other, *periods])
        }
        with read_only(self.state) as db:
            span = time.bounds(Days(min(fits).first, max(fits).last))
            stored = stored_marks(db, watch.settings.name, *span)
        marks = [PeriodMark(time=time.moment(at or 0), change=change) for _, at, change in stored]

        def marks_in(days: Days) -> list[PeriodMark]:
            return [mark for mark in marks if days.first <= mark.time.date() <= days.last]

        estimates = []
        for period in periods:
            (start, end), fitted, before = time.bounds(period), fits[period], fits[other]
            change = None
            if fitted and before and other != period:
                between = marks_in(Days(min(period, other).first, max(period, other).last))
                change = _change(before, fitted, other, between)
            estimates.append(
                PeriodEstimate(
                    first_day=period.first,
                    last_day=period.last,
                    start=time.moment(start),
                    end=time.moment(end),
                    ended=end <= time.now,
                    whole=end <= time.now and watch.spans(period, time),
                    marks=marks_in(period),
                    change=change,
                    **_figures(fitted),
                )
            )
            # A weekend or an outage must not hide a change across it.
            if not baseline and fitted and fitted.draws.figures.prevalence:
                other = period
        shown = compared_period(estimates)
        return WatchPeriods(
            watch=watch.settings.name,
            query=watch.settings.query,
            covers=only_in_words(watch.settings.only),
            definition=watch.settings.definition,
            retired=watch.retired,
            periods=estimates,
            compared=shown.first_day if shown else None,
        )

    def _fit(self, watch: int, start: float, end: float, by: Breakdown) -> FittedPeriod | None:
        """One at a time, and with the file closed, so that a daemon is held up little."""
        with self._fitting:
            with read_only(self.state) as db:
                db.execute("BEGIN")
                stored, segments = stored_period(db, watch, start, end), None
                if by.groupings and (hours := stored_segments(db, watch, start, end)):
                    cases = dict.fromkeys(seen.case for seen, _ in stored.sample)
                    segments = PeriodSegments(
                        by, hours, {n: sampled_document(db, n) for n in cases}
                    )
            if not stored.counts:
                return None
            key, checking = (
                hash((stored, segments and segments.signature)),
                self.settings.budget.second_opinions,
            )
            kept = self._fits.pop(key, None)
            self._fits[key] = kept or fit_period(stored, segments, checking)
            if len(self._fits) > _FITS_KEPT:
                del self._fits[next(iter(self._fits))]
            return self._fits[key]


def _change(
    before: FittedPeriod, after: FittedPeriod, days: Days, marks: list[PeriodMark]
) -> PeriodChange | None:
    found = change_between(before.draws, after.draws, np.random.default_rng(0))
    if not any(found):
        return None
    return PeriodChange(
        compared_with=days.first,
        prevalence_ratio=found.prevalence,
        recall_difference=found.recall,
        precision_difference=found.precision,
        marked=any(mark.change != "added" for mark in marks),
    )


def _figures(fitted: FittedPeriod | None) -> dict[str, Any]:
    if fitted is None:
        return {"withheld": "No document arrived."}
    figures = fitted.draws.figures
    return {
        "documents": round(fitted.draws.documents),
        "alerts": round(fitted.draws.alerts),
        "verdicts": fitted.verdicts,
        "relevant_found": fitted.relevant_found,
        "unanswered": fitted.unanswered,
        "prevalence": figures.prevalence,
        "recall": figures.recall,
        "precision": figures.precision,
        **vars(fitted.breakdown),
        "prior_dominated": figures.prior_dominated,
        "withheld": figures.withheld and figures.withheld.replace("this window", "this period"),
    }
