"""Numbers that come with a record, as features. They need no scaling, and may be missing."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from scalstream.config.daemon import MOST_SIGNALS

_KNOTS = 64
_FEWEST_VALUES = 5

SignalValues = dict[str, float] | None


@dataclass(frozen=True)
class SignalScale:
    """Reads a value as its rank among recent ones, in standard deviations of a normal curve."""

    name: str
    values: list[float]
    deviations: list[float]
    missing_share: float

    def columns(self, given: Sequence[SignalValues]) -> NDArray[np.float32]:
        """The value's deviation, and whether it is missing. Both are 0 for the usual document."""
        values = np.array([(each or {}).get(self.name, np.nan) for each in given], np.float64)
        missing, looked_for = np.isnan(values), [each is not None for each in given]
        deviations = np.where(missing, 0, np.interp(values, self.values, self.deviations))
        flags = (missing - self.missing_share) * looked_for
        return np.column_stack([deviations, flags]).astype(np.float32)


def scales_of(given: Sequence[SignalValues]) -> tuple[SignalScale, ...]:
    """One for each signal that these documents have."""
    present = [each for each in given if each is not None]
    counts = Counter(name for each in present for name in each).most_common(MOST_SIGNALS)
    return tuple(_scale(name, present) for name, count in sorted(counts) if count >= _FEWEST_VALUES)


def _scale(name: str, present: list[dict[str, float]]) -> SignalScale:
    found = np.array([each[name] for each in present if name in each])
    values, counts = np.unique(found, return_counts=True)
    deviations = ndtri((counts.cumsum() - counts / 2) / len(found))
    deviations -= deviations @ counts / len(found)
    steps = np.linspace(deviations[0], deviations[-1], _KNOTS)
    knots = np.unique(np.searchsorted(deviations, steps).clip(max=len(values) - 1))
    missing_share = 1 - len(found) / len(present)
    return SignalScale(name, values[knots].tolist(), deviations[knots].tolist(), missing_share)
