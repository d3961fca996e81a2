"""Which days are asked for, and when they begin and end in a time zone."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo, available_timezones

from scalstream.periods.dates import Days, days_named, holding
from scalstream.refusals import RefusedError
from scalstream.report.periods import PeriodLength

MOST_PERIODS = 400
USUAL_PERIODS = {"day": 14, "week": 8, "month": 6}


@dataclass(frozen=True)
class LocalTime:
    """A time zone, and the present."""

    zone: ZoneInfo
    now: float

    @classmethod
    def named(cls, name: str, now: float) -> "LocalTime":
        """In any case, and a city alone will do: "new york"."""
        wanted, zones = name.strip().lower().replace(" ", "_"), sorted(available_timezones())
        found = [zone for zone in zones if zone.lower() == wanted] or [
            zone for zone in zones if "Etc" not in zone and zone.lower().endswith(f"/{wanted}")
        ]
        if not found:
            raise RefusedError(f'{name[:60]!r} is not a time zone such as "Europe/Paris"')
        return cls(ZoneInfo(found[0]), now)

    def moment(self, seconds: float) -> datetime:
        return datetime.fromtimestamp(seconds, self.zone)

    def day_of(self, seconds: float) -> date:
        return self.moment(seconds).date()

    def bounds(self, days: Days) -> tuple[float, float]:
        """The end is the start of the next day."""
        start, end = days.first, days.last + timedelta(1)
        return self._start_of(start), self._start_of(end)

    def days(self, since: str | None, until: str | None, by: PeriodLength | None = None) -> Days:
        """With `by`, whole periods and by default the last few. Otherwise by default all."""
        today = self.day_of(self.now)
        first = days_named(since, today).first if since else date(1971, 1, 1)
        last = days_named(until, today, first).last if until else today
        if last < first:
            raise RefusedError(f"the start, {first}, is after the end, {last}")
        if by is None:
            return Days(first, last)
        opening = holding(first, by) if since else holding(last, by, 1 - USUAL_PERIODS[by])
        return Days(opening.first, holding(last, by).last)

    def _start_of(self, day: date) -> float:
        return datetime.combine(day, time(), self.zone).timestamp()


def periods_in(days: Days, by: PeriodLength) -> list[Days]:
    """Each that holds one of the days."""
    periods = [holding(days.first, by)]
    while periods[-1].last < days.last:
        if len(periods) == MOST_PERIODS:
            raise RefusedError(f"that is over {MOST_PERIODS} periods; take fewer, or longer ones")
        periods.append(holding(days.first, by, len(periods)))
    return periods
