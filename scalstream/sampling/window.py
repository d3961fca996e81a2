"""The window, cut into slices so that old data expires in bounded steps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from numpy.typing import NDArray

SLICES = 10
_MOST_LIVE_PERIODS = 3 * SLICES
"""How far a fast partition may run ahead before a slow one's slices expire regardless."""


@dataclass(slots=True, eq=False)
class Slice:
    """The arrivals of one period, which is a tenth of the window."""

    number: int
    earliest: float
    latest: float
    last_position: int
    """The number of documents seen before its last one."""
    documents: int = 0
    cutoff: float = 1.0
    """The reservoir holds its arrivals whose key is under this."""


class Window:
    """The live slices, and the rule by which they expire."""

    def __init__(self, span: int | timedelta, slices: Sequence[Slice] = ()) -> None:
        self.span = span
        self.slices = {
            time_slice.number: time_slice for time_slice in sorted(slices, key=lambda s: s.number)
        }
        self._oldest_period = -np.inf

    @property
    def documents(self) -> int:
        return sum(time_slice.documents for time_slice in self.slices.values())

    @property
    def times(self) -> tuple[float, float]:
        """Of the earliest live arrival and the latest."""
        own = self.slices.values()
        return min((s.earliest for s in own), default=0), max((s.latest for s in own), default=0)

    @property
    def seconds(self) -> float:
        earliest, latest = self.times
        return latest - earliest

    @property
    def documents_per_day(self) -> float:
        # A file, or a first few arrivals, would otherwise pass for a torrent.
        shortest = 3600.0 if isinstance(self.span, int) else min(3600.0, self.span.total_seconds())
        return self.documents * 86400 / max(self.seconds, shortest)

    @property
    def full_size(self) -> int:
        """The documents of a whole window, as far as that is known."""
        return self.span if isinstance(self.span, int) else self.documents

    @property
    def newest_period(self) -> int:
        return max(map(self.period_of, self.slices.values()), default=0)

    @property
    def oldest_period(self) -> int:
        """Earlier ones have expired."""
        return int(max(self._oldest_period, 0))

    def period_of(self, time_slice: Slice) -> int:
        """Derived, not stored, so that slices outlive a change of the window's length."""
        return self.period_at(time_slice.latest, time_slice.last_position)

    def period_at(self, time: float, position: int) -> int:
        if isinstance(self.span, int):
            return position * SLICES // self.span
        return int(time * SLICES // self.span.total_seconds())

    def split(
        self, times: NDArray[np.float64], documents_seen: int
    ) -> Iterator[tuple[int, NDArray[np.intp]]]:
        """Each period that a batch touches, oldest first, with its positions in the batch."""
        if isinstance(self.span, int):
            periods = (documents_seen + np.arange(len(times))) * SLICES // self.span
        else:
            periods = (times * SLICES // self.span.total_seconds()).astype(np.int64)
        order = np.argsort(periods, kind="stable")
        for positions in np.split(order, np.flatnonzero(np.diff(periods[order])) + 1):
            yield int(periods[positions[0]]), positions

    def ends_a_slice(self, documents_seen: int) -> bool:
        """Whether the next document opens a new slice of a window that is given in documents."""
        return isinstance(self.span, int) and documents_seen * SLICES % self.span < SLICES

    def slice_for(self, period: int) -> Slice | None:
        return next(
            (s for s in reversed(self.slices.values()) if self.period_of(s) == period), None
        )

    def has_expired(self, period: int) -> bool:
        return period < self._oldest_period

    def is_stale(self, period: int, now: float) -> bool:
        """Whether the period has expired, or would have if the daemon were not behind."""
        by_clock = not isinstance(self.span, int) and period <= self.period_at(now, 0) - SLICES
        return by_clock or self.has_expired(period)

    def expire(self, watermark: float | None = None) -> list[Slice]:
        """Drop and return the slices that have left the window."""
        if isinstance(self.span, int):
            reached = self.newest_period
        else:
            reached = self.newest_period - _MOST_LIVE_PERIODS + SLICES
            if watermark is not None:
                reached = max(reached, int(watermark * SLICES // self.span.total_seconds()))
        self._oldest_period = max(self._oldest_period, reached - SLICES + 1)
        gone = [s for s in self.slices.values() if self.has_expired(self.period_of(s))]
        return [self.slices.pop(time_slice.number) for time_slice in gone]
