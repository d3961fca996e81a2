"""Divide the team's budget among the watches."""

import math

import numpy as np
from numpy.typing import NDArray

from scalstream.engine.context import Context
from scalstream.engine.roster import Roster
from scalstream.review.calendar import DAY
from scalstream.sampling.budget import Pace
from scalstream.sampling.window import SLICES, Window

_SHORTEST_HORIZON = 20
_HOUR = 3600
_HOURS_KEPT = 7 * 24
_BURST_HOURS = 3
"""How far a single burst may reach to either side of its busiest hour."""


class Pacing:
    def __init__(self, context: Context, roster: Roster, window: Window) -> None:
        self._context, self._roster, self._window = context, roster, window
        self._budget = context.settings.budget

    @property
    def by_the_clock(self) -> bool:
        return self._budget.label_share is None

    @property
    def daily_labels(self) -> float:
        """For each watch."""
        return self._budget.daily_labels / max(len(self._roster.active), 1)

    def note_arrivals(self, times: NDArray[np.float64]) -> None:
        by_hour = self._context.totals.arrivals_by_hour
        hours, counts = np.unique((times // _HOUR).astype(np.int64), return_counts=True)
        for hour, count in zip(hours.tolist(), counts.tolist(), strict=True):
            by_hour[hour] = by_hour.get(hour, 0) + count
        too_old = max(by_hour) - _HOURS_KEPT
        for hour in [hour for hour in by_hour if hour <= too_old]:
            del by_hour[hour]

    def documents_per_day(self, now: float) -> float:
        """What to expect: a burst that came only once, such as a backlog, is left out."""
        rate = _rate_without_burst(self._context.totals.arrivals_by_hour, int(now // _HOUR))
        return min(self._window.documents_per_day, rate)

    def pace(self, now: float, arriving: int = 0) -> Pace:
        repaid = self._context.settings.audit.budget_share
        if share := self._budget.label_share:
            return Pace(
                share, max(share * self._window.documents / SLICES, _SHORTEST_HORIZON), repaid
            )
        days = self._context.calendar.shift_seconds(now) / DAY
        # A first batch is taken for an hour's: a top-up can mend spending too little, not too much.
        least = arriving if self._window.documents else 24 * arriving
        documents = max(self.documents_per_day(now), least, 1) * days
        return Pace(min(self.daily_labels / documents, 1), max(self.daily_labels, 1), repaid)

    def grant_for_documents(self, documents: int, now: float) -> None:
        if self._budget.label_share:
            self._grant(self._budget.label_share * documents, now)

    def grant_for_time(self, now: float) -> None:
        totals = self._context.totals
        if self.by_the_clock and totals.granted_at is not None and now > totals.granted_at:
            shifts = (now - totals.granted_at) / self._context.calendar.shift_seconds(now)
            self._grant(self.daily_labels * min(shifts, 1), now)
        totals.granted_at = now

    def _grant(self, labels: float, now: float) -> None:
        pace = self.pace(now)
        for watcher in self._roster.active:
            watcher.ledger.account.grant(labels, pace)
            self._context.totals.labels_allowed += labels
            watcher.save()


def _rate_without_burst(by_hour: dict[int, int], this_hour: int) -> float:
    """Documents a day, if one stretch dwarfs all other hours; else infinity.

    >>> steady = dict.fromkeys(range(48), 100)
    >>> _rate_without_burst(steady | {20: 10**6}, 47)
    2450.0
    >>> _rate_without_burst(steady | {2: 10**6, 26: 10**6}, 47)  # a nightly batch
    inf
    """
    if not by_hour:
        return math.inf
    peak = max(by_hour, key=by_hour.__getitem__)
    others = [count for hour, count in by_hour.items() if abs(hour - peak) > _BURST_HOURS]
    if not others or by_hour[peak] <= (ceiling := 2 * max(others)):
        return math.inf
    hours = max(by_hour) - min(by_hour) + 1
    usual = 24 * sum(min(count, ceiling) for count in by_hour.values()) / hours
    # While it lasts, the burst has to share a day's labels.
    return max(usual, by_hour.get(this_hour, 0) + by_hour.get(this_hour - 1, 0))
