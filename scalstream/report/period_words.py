"""A watch's periods in words, for the report, the dashboard and the terminal alike."""

import math
from collections.abc import Callable
from datetime import date

from scalstream.messages import Interval, Model
from scalstream.report.periods import (
    PeriodEstimate,
    PeriodLength,
    PeriodReport,
    WatchPeriods,
)
from scalstream.report.words import percent, percent_ends

COLUMNS = ("Prevalence", "Its change", "Recall", "Precision", "Documents", "Verdicts")


class WordedPeriod(Model):
    """A row of the table."""

    name: str
    cells: list[tuple[str, str]]
    """For each of `COLUMNS`, a figure and what stands beside it."""
    notes: list[str]


def name_of(first_day: date, by: PeriodLength) -> str:
    """
    >>> [name_of(date(2026, 6, 1), by) for by in ("day", "week", "month")]
    ['Mon 1 Jun 2026', 'the week of 1 Jun 2026', 'June 2026']
    """
    day = day_name(first_day)
    names = {"day": f"{first_day:%a} {day}", "week": f"the week of {day}"}
    return names.get(by, f"{first_day:%B %Y}")


def day_name(day: date) -> str:
    return f"{day.day} {day:%b %Y}"


def direction(change: Interval | None, none: float) -> str | None:
    """The way in which the whole interval lies from `none`, the value of no change."""
    if change is None or change.low <= none <= change.high:
        return None
    return "rose" if change.low > none else "fell"


def findings(watch: WatchPeriods, report: PeriodReport) -> list[str]:
    """The first is the headline."""
    by = report.by
    period = next((each for each in watch.periods if each.first_day == watch.compared), None)
    if period is None or period.change is None:
        if report.against:
            other = name_of(report.against, by)
            return [f"Nothing can be compared with {other}: it needs an estimate, as does another."]
        return [f"There are not yet two {by}s with estimates to compare."]
    change, own = period.change, name_of(period.first_day, by) + ("" if period.ended else " so far")
    other, forwards = name_of(change.compared_with, by), change.compared_with < period.first_day
    span = f"from {other} to {own}" if forwards else f"in {own} against {other}"

    def opening(name: str, moved: str | None) -> str:
        verb = moved if forwards else "was higher" if moved == "rose" else "was lower"
        return f"{name.capitalize()} {verb}" if moved else f"No clear change in {name}"

    sentences = [f"Prevalence cannot be compared {span}: nothing relevant was found."]
    if ratio := change.prevalence_ratio:
        value, ends = _ratio(ratio)
        found = opening("prevalence", direction(ratio, 1))
        sentences = [f"{found} {span}: {value} times as high, {ends}."]
    for name in ("recall", "precision"):
        if difference := getattr(change, f"{name}_difference"):
            sentences.append(f"{opening(name, direction(difference, 0))}: {_points(difference)}.")
    if change.marked:
        sentences.append("A mark in that time, such as an edit of the watch, may explain a change.")
    later = (each for each in watch.periods if each.ended and each.start > period.start)
    if any(not each.prevalence for each in later):
        sentences.append(f"A later {by} has no estimate.")
    return sentences


def basis(report: PeriodReport) -> str:
    if report.against:
        return f"Each change is against {name_of(report.against, report.by)}."
    return f"Each change is against the last {report.by} before it that has an estimate."


def worded(period: PeriodEstimate, by: PeriodLength) -> WordedPeriod:
    prevalence, recall, precision = (
        (percent(figure.value), percent_ends(figure)) if figure else ("unknown", "")
        for figure in (period.prevalence, period.recall, period.precision)
    )
    ratio = period.change and period.change.prevalence_ratio
    value, ends = _ratio(ratio) if ratio else ("", "")
    notes = [f"{m.time.day} {m.time:%b %H:%M}: {m.change}." for m in period.marks]
    if not period.whole:
        notes.append(f"Only part of this {by} is on record." if period.ended else "Not over yet.")
    if period.withheld:
        notes.append(period.withheld)
    if period.unanswered:
        notes.append(f"Sampled texts without a verdict: {period.unanswered:,}.")
    return WordedPeriod(
        name=name_of(period.first_day, by).replace("the week", "Week"),
        cells=[
            *(prevalence, (value and f"×{value}", ends), recall, precision),
            (f"{period.documents:,}", f"{period.alerts:,} alerted"),
            (f"{period.verdicts:,}", f"{period.relevant_found:,} relevant"),
        ],
        notes=notes,
    )


def _ratio(ratio: Interval) -> tuple[str, str]:
    """Rounding widens the interval, but never takes it across 1.

    >>> _ratio(Interval(value=2.04, low=1.004, high=13.2))
    ('2.0', '1.0 to 14')
    """

    def two_figures(number: float, rounding: Callable[[float], int]) -> str:
        decimals = 1 - math.floor(math.log10(number))
        rounded = rounding(round(number * 10**decimals, 6)) / 10**decimals
        return f"{rounded:,.{max(decimals - (rounded >= 10 ** (2 - decimals)), 0)}f}"

    low, high = two_figures(ratio.low, math.floor), two_figures(ratio.high, math.ceil)
    return two_figures(ratio.value, round), f"{low} to {high}"


def _points(difference: Interval) -> str:
    """
    >>> _points(Interval(value=0.031, low=-0.042, high=0.111))
    '+3.1 points, −4.2 to +11.1'
    """
    value, low, high = (round(end * 1000, 6) for end in dict(difference).values())
    tenths = round(value), math.floor(low), math.ceil(high)
    return "{:+.1f} points, {:+.1f} to {:+.1f}".format(*(n / 10 for n in tenths)).replace("-", "−")
