"""What a report on periods holds."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Literal

from scalstream.messages import Interval, Model, RuleFigures, Segment, Weighted

PeriodLength = Literal["day", "week", "month"]


class PeriodMark(Model):
    """Something that happened to the watch."""

    time: datetime
    change: str
    """Such as "paused", or "edited: query, target"."""


class PeriodChange(Model):
    """This period against another. A change is clear if its whole interval is on one side."""

    compared_with: date
    """The other's first day."""
    prevalence_ratio: Interval | None
    recall_difference: Interval | None
    precision_difference: Interval | None
    marked: bool
    """There is a mark in either period, or between them."""


class PeriodEstimate(Model):
    """One period, from its own documents and verdicts."""

    first_day: date
    last_day: date
    start: datetime
    end: datetime
    ended: bool
    whole: bool
    """It has ended, and the record does not begin or end within it."""
    documents: int = 0
    alerts: int = 0
    """Those with the trigger "score"."""
    verdicts: int = 0
    """This and the next two count the texts that the stream drew for people."""
    relevant_found: int = 0
    unanswered: int = 0
    prevalence: Interval | None = None
    recall: Interval | None = None
    precision: Interval | None = None
    segments: list[Segment] | None = None
    rules: list[RuleFigures] | None = None
    weighted: Weighted | None = None
    prior_dominated: bool = False
    withheld: str | None = None
    """Why a figure is missing."""
    change: PeriodChange | None = None
    marks: list[PeriodMark]


class WatchPeriods(Model):
    """The periods of one definition of a watch. No comparison crosses into another."""

    watch: str
    query: str
    covers: str | None = None
    """Its present `only`, as a sentence."""
    definition: int
    retired: bool
    """It has been removed or redefined."""
    periods: list[PeriodEstimate]
    """Oldest first."""
    compared: date | None
    """The first day of the period whose change the report puts in words."""


class PeriodReport(Model):
    """Each watch that has documents on record in these days."""

    time: datetime
    by: PeriodLength
    time_zone: str
    first_day: date
    last_day: date
    against: date | None
    """The first day of the period that all are compared with. Null if each has its own."""
    watches: list[WatchPeriods]
    withheld: str | None
    """Why there are none."""


def compared_period(periods: Sequence[PeriodEstimate]) -> PeriodEstimate | None:
    """The last that has ended, if any has. A choice by size would find too many changes."""
    known = [period for period in periods if period.change]
    return next(reversed([period for period in known if period.ended] or known), None)
