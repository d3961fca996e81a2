"""Office hours as people write them, such as "mon-fri 09:00-17:00"."""

import re
from typing import Annotated, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_HOURS = re.compile(r"([a-z, -]+) (\d\d?)(?::([0-5]\d))? ?- ?(\d\d?)(?::([0-5]\d))?")
_EXPECTED = 'expected days and hours within one day, such as "mon-fri 09:00-17:00"'


class OfficeHours(NamedTuple):
    """The days and times at which reviewers work."""

    days: frozenset[int]
    """Monday is 0."""
    opens: int
    """Minutes after midnight."""
    closes: int


def parse_office_hours(text: str) -> OfficeHours:
    """
    >>> hours = parse_office_hours("Sun-Tue, thursday 9-17:30")
    >>> sorted(hours.days), hours.opens, hours.closes
    ([0, 1, 3, 6], 540, 1050)
    """
    match = _HOURS.fullmatch(" ".join(text.lower().replace("–", "-").split()))
    if not match:
        raise ValueError(_EXPECTED)
    opens, closes = (60 * int(match[at]) + int(match[at + 1] or 0) for at in (2, 4))
    if not opens < closes <= 24 * 60:
        raise ValueError(_EXPECTED)
    days: set[int] = set()
    for stretch in match[1].split(","):
        first, last = (_day(name.strip()) for name in (stretch.split("-", 1) * 2)[:2])
        days.update((first + step) % 7 for step in range((last - first) % 7 + 1))
    return OfficeHours(frozenset(days), opens, closes)


def _day(name: str) -> int:
    for number, day in enumerate(_DAYS):
        if len(name) >= 3 and day.startswith(name):
            return number
    raise ValueError(_EXPECTED)


def _check_hours(text: str) -> str:
    parse_office_hours(text)
    return text


def _check_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError('expected a time zone such as "Europe/Paris"') from None
    return name


Hours = Annotated[str, AfterValidator(_check_hours)] | None
TimeZone = Annotated[str, AfterValidator(_check_zone)]
