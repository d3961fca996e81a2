"""Dates as people type them. Each names a day, or several in a row."""

import re
from datetime import date, datetime, timedelta
from typing import NamedTuple

from dateutil.parser import parse
from dateutil.relativedelta import relativedelta

from scalstream.refusals import RefusedError

_EXAMPLES = '2026-03-31, "31 Mar", March, 2026-W14, yesterday, "last week" or "30 days ago"'
_UNITS = {
    "day": relativedelta(days=1),
    "week": relativedelta(weeks=1),
    "month": relativedelta(months=1),
    "quarter": relativedelta(months=3),
    "year": relativedelta(years=1),
}
_SHORT_UNITS = {"d": "day", "w": "week", "y": "year"}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NAMED = re.compile(rf"(this|last) ({'|'.join(_UNITS)})")
_AGO = re.compile(rf"(?:last |past |-)?(\d{{1,4}}|an?) ?({'|'.join(_UNITS)}|d|w|y)s?(?: ago)?")
_QUARTER = re.compile(r"(?:(\d{4})[ /-]?)?q([1-4])(?(1)|(?:[ /-](\d{4}))?)")
_YEARS = range(1971, 9000)


class Days(NamedTuple):
    """Both ends are included."""

    first: date
    last: date


def holding(day: date, unit: str, later: int = 0) -> Days:
    """The week, month and so on that holds the day, or a `later` one. Weeks begin on Monday.

    >>> [str(day) for day in holding(date(2026, 3, 31), "month", -1)]
    ['2026-02-01', '2026-02-28']
    """
    first = {
        "day": day,
        "week": day - timedelta(day.weekday()),
        "month": day.replace(day=1),
        "quarter": date(day.year, day.month - (day.month - 1) % 3, 1),
        "year": date(day.year, 1, 1),
    }[unit] + later * _UNITS[unit]
    return Days(first, first + _UNITS[unit] - timedelta(1))


def days_named(text: str, today: date, not_before: date = date.min) -> Days:
    """Without a year it is the latest that has begun, unless that ends before `not_before`."""
    try:
        days = _read(" ".join(text.lower().split()), today, not_before)
    except RefusedError:
        raise
    except (ValueError, ArithmeticError):
        days = None
    if days is None or days.first.year not in _YEARS:
        raise RefusedError(f"cannot read {text[:60]!r} as a date; try {_EXAMPLES}")
    return days


def _read(text: str, today: date, not_before: date) -> Days | None:
    if text in ("today", "now", "yesterday"):
        return holding(today, "day", -(text == "yesterday"))
    if match := _NAMED.fullmatch(text):
        return holding(today, match[2], -(match[1] == "last"))
    if match := _AGO.fullmatch(text):
        count = int(match[1]) if match[1].isdecimal() else 1
        return holding(today - count * _UNITS[_SHORT_UNITS.get(match[2], match[2])], "day")
    if match := re.fullmatch(r"(\d{4})-?w(\d\d?)", text):
        return holding(date.fromisocalendar(int(match[1]), int(match[2]), 1), "week")
    if match := _QUARTER.fullmatch(text):
        first = date(int(match[1] or match[3] or today.year), 3 * int(match[2]) - 2, 1)
        if match[1] or match[3]:
            return holding(first, "quarter")
        return _latest(first, "quarter", today, not_before)
    name = text.removeprefix("last ")
    for number, weekday in enumerate(_WEEKDAYS):
        if len(name) >= 3 and weekday.startswith(name):
            latest = today - timedelta(name != text)
            day = latest - timedelta((latest.weekday() - number) % 7)
            return holding(day, "day", 7 * (day < not_before))
    return _written_out(text, today, not_before)


def _written_out(text: str, today: date, not_before: date) -> Days | None:
    # A part was given if two different defaults agree on it.
    defaults = datetime(2000, 1, 1), datetime(2004, 3, 3, 3)  # noqa: DTZ001
    dotted = bool(re.match(r"\d\d?\. ?\d", text))
    one, other = (parse(text, default=each, dayfirst=dotted, ignoretz=True) for each in defaults)
    year, month, day, hour = (
        getattr(one, part) == getattr(other, part) for part in ("year", "month", "day", "hour")
    )
    if hour and one.time() != datetime.min.time():
        raise RefusedError(f"{text[:60]!r} has a time of day, but reports take whole days")
    if day and re.match(r"\d\d?[/ -]\d", text) and one.month != one.day <= 12:
        raise RefusedError(f"{text[:60]!r} can be read in two ways; write it as {one:%Y-%m-%d}")
    if not month:
        return holding(one.date(), "year") if year and not day else None
    unit = "day" if day else "month"
    return holding(one.date(), unit) if year else _latest(one.date(), unit, today, not_before)


def _latest(day: date, unit: str, today: date, not_before: date) -> Days:
    """For a date that was given without its year."""

    def in_year(number: int) -> Days:
        return holding(day + relativedelta(year=number), unit)

    days = in_year(today.year - (in_year(today.year).first > today))
    return in_year(days.first.year + 1) if days.last < not_before else days
