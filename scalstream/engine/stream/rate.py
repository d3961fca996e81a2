"""How many documents a day to expect."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from scalstream.engine.state.context import Context
from scalstream.sampling.window import Window

_HOUR = 3600
_HOURS_KEPT = 7 * 24
_BURST_HOURS = 3
"""How far a single burst may reach to either side of its busiest hour."""


@dataclass(slots=True)
class _HourlyCounts:
    """The last week's arrivals."""

    arrivals_by_hour: dict[int, int] = field(default_factory=dict)


class ArrivalRate:
    """Owns the count of arrivals in each hour."""

    def __init__(self, context: Context, window: Window) -> None:
        self._by_hour = context.records.part("totals", _HourlyCounts)[0].arrivals_by_hour
        self._window = window

    def add(self, times: NDArray[np.float64]) -> None:
        by_hour = self._by_hour
        hours, counts = np.unique((times // _HOUR).astype(np.int64), return_counts=True)
        for hour, count in zip(hours.tolist(), counts.tolist(), strict=True):
            by_hour[hour] = by_hour.get(hour, 0) + count
        too_old = max(by_hour) - _HOURS_KEPT
        for hour in [hour for hour in by_hour if hour <= too_old]:
            del by_hour[hour]

    def per_day(self, now: float) -> float:
        """A burst that came only once, such as a backlog, is left out."""
        rate = _rate_without_burst(self._by_hour, int(now // _HOUR))
        return min(self._window.documents_per_day, rate)

    def turn_back(self, now: float) -> None:
        for hour in [hour for hour in self._by_hour if hour * _HOUR > now]:
            del self._by_hour[hour]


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
