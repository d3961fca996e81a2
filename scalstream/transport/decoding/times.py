"""Times as programs, spreadsheets and people write them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

DateOrder = Literal["day-first", "month-first"]

_UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SERIAL_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_SERIALS = (25_569, 73_051)
"""A spreadsheet's days for 1970 to 2100."""
_FEWEST_SECONDS = 10**8
_NUMBER = re.compile(r"-?\d+([.,]\d*)?(e\+?\d\d?)?", re.IGNORECASE)
_COMPACT = re.compile(r"(19[7-9]|20\d)\d{5}(\d{4}|\d{6}|\d{9})?")
_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
_SPACED = re.compile(r"^(\d\d?) (\d\d?) (?=\d)")
# JavaScript and Java add the zone's name. dateutil would read "GMT+1" as POSIX does, as -1.
_SAID_TWICE = re.compile(r"\(.*\)$|\[.*\]$|(GMT|UTC) ?(?=[+-]\d)")
# Those of e-mail's dates, and Europe's. Most other abbreviations name several zones.
_ZONE_HOURS = {
    "EST": -5,
    "EDT": -4,
    "CDT": -5,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
    "WET": 0,
    "WEST": 1,
    "CET": 1,
    "CEST": 2,
    "EET": 2,
    "EEST": 3,
    "JST": 9,
}


class TimeReader:
    """Reads the times of one file. One without a zone is UTC, since spreadsheets drop the zone.

    With `relative`, a file may count seconds from its own start. Otherwise so small a number
    is refused.

    >>> read = TimeReader()
    >>> {read(time).isoformat() for time in (45244.5, "14 Nov 2023 1pm +0100", 1699963200 * 10**9)}
    {'2023-11-14T12:00:00+00:00'}
    """

    def __init__(self, order: DateOrder | None = None, relative: bool = False) -> None:
        self._order, self._may_be_relative, self._is_relative = order, relative, False

    def __call__(self, value: Any) -> datetime:
        """Raises ValueError with the end of a sentence that begins with the field's name."""
        if type(value) is str and value[4:5] == "-":
            try:
                if (time := datetime.fromisoformat(value)).tzinfo is UTC:
                    return time
            except ValueError:
                pass
        while isinstance(value, dict | list) and len(value) == 1:
            [value] = value.values() if isinstance(value, dict) else value
        text = str(value).strip()
        try:
            if _NUMBER.fullmatch(text):
                return self._from_number(text.replace(",", "."))
            try:
                time = datetime.fromisoformat(text)
            except ValueError:
                time = self._from_words(text)
            return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
        except _UnclearTimeError as error:
            raise ValueError(f"is {text[:40]!r}, {error}") from None
        except (ValueError, ArithmeticError):
            raise ValueError(
                f"should be a time such as 2026-01-31T09:00:00Z, not {text[:40]!r}"
            ) from None

    def _from_number(self, text: str) -> datetime:
        number, digits = float(text), text.removesuffix(".0")
        if not self._is_relative:
            if _COMPACT.fullmatch(digits):
                with suppress(ValueError):
                    clock = f"{digits[8:14]:0<6}.{digits[14:] or 0}"
                    return datetime.fromisoformat(f"{digits[:8]}T{clock}Z")
            if _SERIALS[0] <= number < _SERIALS[1]:
                return _SERIAL_EPOCH + timedelta(seconds=round(number * 86_400))
            if number < _FEWEST_SECONDS and not self._may_be_relative:
                raise ValueError(text)
            self._is_relative = number < _FEWEST_SECONDS
        # Seconds, or else milli-, micro- or nanoseconds: whichever falls before the year 2600.
        per_second = next(
            unit for unit in (1, 1e3, 1e6, 1e9) if abs(number) <= 2e10 * unit or unit == 1e9
        )
        if per_second > 1e3 and number / per_second < _FEWEST_SECONDS and not self._is_relative:
            raise ValueError(text)  # such as the digits of a date that a spreadsheet has rounded
        return _UNIX_EPOCH + timedelta(seconds=number / per_second)

    def _from_words(self, text: str) -> datetime:
        from dateutil.parser import parse

        day_first, text = False, _SPACED.sub(r"\1/\2/", text)
        if numbers := _DAY_AND_MONTH.search(text):
            day_first = self._is_day_first(int(numbers[1]), int(numbers[3]), len(numbers[4]) == 2)
        text = _SAID_TWICE.sub(" ", text[:100])
        # What a text leaves out comes from the default, and so differs between these two.
        one, other = (
            parse(text, default=default, dayfirst=day_first, tzinfos=_zone)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))  # noqa: DTZ001
        )
        if one != other:
            raise _UnclearTimeError("which lacks the day, the month or the year")
        return one

    def _is_day_first(self, first: int, second: int, has_short_year: bool) -> bool:
        if self._order is None:
            if (first != second and max(first, second) <= 12) or (has_short_year and first > 12):
                raise _UnclearTimeError(
                    "in which day and month are ambiguous;"
                    " give --dates day-first or --dates month-first"
                )
            return first > 12
        if (second if self._order == "day-first" else first) > 12:
            raise _UnclearTimeError(f"which is not {self._order}; see --dates")
        return self._order == "day-first"


class _UnclearTimeError(ValueError):
    """A time that could be read in several ways."""


def _zone(name: str | None, seconds: int | None) -> int | None:
    if seconds is not None or name is None:
        return seconds
    if name not in _ZONE_HOURS:
        raise _UnclearTimeError("whose zone is not clear; write it as an offset, such as +05:30")
    return _ZONE_HOURS[name] * 3600
