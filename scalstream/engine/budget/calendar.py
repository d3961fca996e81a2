"""Working time: streams run all week, and people do not."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import count, pairwise
from zoneinfo import ZoneInfo

from scalstream.config.engine import Budget
from scalstream.config.hours import parse_office_hours
from scalstream.engine.state.context import DAY


class Calendar:
    """Counts time in the team's office hours."""

    def __init__(self, budget: Budget) -> None:
        self._hours = parse_office_hours(budget.office_hours) if budget.office_hours else None
        self._zone = ZoneInfo(budget.time_zone)

    def after(self, start: float, seconds: float) -> float:
        """When so much working time will have passed, an office day counting as a whole day."""
        if self._hours is None:
            return start + seconds
        left = seconds / DAY * (self._hours.closes - self._hours.opens) * 60
        periods = self._periods(start)
        while True:
            opens, closes = next(periods)
            if closes - max(opens, start) >= left:
                return max(opens, start) + left
            left -= max(closes - max(opens, start), 0)

    def shift_seconds(self, now: float) -> float:
        """The stretch of the stream that one day's labels must cover: from close to close.

        Monday's labels are spread over the weekend too, so that no morning finds more than a
        day's work waiting.
        """
        if self._hours is None:
            return DAY
        closings = (closes for _, closes in self._periods(now - 8 * DAY))
        return next(end - start for start, end in pairwise(closings) if end > now)

    def _periods(self, start: float) -> Iterator[tuple[float, float]]:
        assert self._hours
        today = datetime.fromtimestamp(start, self._zone)
        midnight = today.replace(hour=0, minute=0, second=0, microsecond=0)
        for day in (midnight + timedelta(days) for days in count()):
            if day.weekday() in self._hours.days:
                yield (
                    (day + timedelta(minutes=self._hours.opens)).timestamp(),
                    (day + timedelta(minutes=self._hours.closes)).timestamp(),
                )
