"""From a score to its rank among recent arrivals, as a fraction: 0 is the top."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

RANK_BINS = 40
RANK_EDGES: Floats = 2.0 ** (-np.arange(RANK_BINS + 1) / 2)
"""Bin 0 is the tail. Each bin reaches half an octave nearer the top, the last all the way."""
RANK_CENTRES: Floats = np.sqrt(RANK_EDGES[:-1] * RANK_EDGES[1:])
RANK_SHARES: Floats = -np.diff(np.append(RANK_EDGES[:-1], 0.0))

_GRID: Floats = np.linspace(-20, 20, 2001)
_FEWEST_TO_MATCH = 5


def score_histogram(scores: NDArray[np.float32]) -> NDArray[np.intp]:
    steps = ((scores - _GRID[0]) / (_GRID[1] - _GRID[0])).astype(np.intp)
    return np.bincount(steps.clip(0, len(_GRID) - 2), minlength=len(_GRID) - 1)


@dataclass(frozen=True)
class RankTable:
    """The scores that recent arrivals got on arrival, before any model was trained on them."""

    histogram: Floats

    @classmethod
    def of(cls, scores: NDArray[np.float32]) -> "RankTable":
        return cls(score_histogram(scores).astype(np.float64))

    @property
    def documents(self) -> float:
        return float(self.histogram.sum())

    def updated(self, histogram: NDArray[np.intp], memory: float) -> "RankTable":
        """Add arrivals, and fade the older ones so that about `memory` documents count."""
        return RankTable(self.histogram * np.exp(-histogram.sum() / memory) + histogram)

    def moved(self, new_score: Callable[[Floats], Floats]) -> "RankTable":
        below = np.append(0, self.histogram.cumsum())
        moved = np.interp(_GRID, new_score(_GRID), below)
        moved[0], moved[-1] = 0, below[-1]
        return RankTable(np.diff(moved))

    def score_at(self, ranks: ArrayLike) -> Floats:
        """Infinite for a rank finer than the table can tell, since nothing may claim that."""
        wanted = np.asarray(ranks)
        reached = np.append(0.5, self.histogram[::-1]).cumsum() / (self.documents + 0.5)
        scores: Floats = np.interp(wanted, reached, _GRID[::-1])
        return np.where(wanted <= reached[0], np.inf, scores)


def rank_bins(scores: NDArray[np.float32], edge_scores: Floats) -> NDArray[np.intp]:
    """`edge_scores` are the scores at `RANK_EDGES[1:-1]`."""
    return np.searchsorted(edge_scores, scores)


def matching_scores(
    before: NDArray[np.float32], after: NDArray[np.float32]
) -> Callable[[Floats], Floats]:
    """Map an old model's scores to a new one's of the same rank, given both on one sample."""
    from_top = np.geomspace(min(_FEWEST_TO_MATCH, len(before)), len(before), 30).astype(int)
    positions = np.unique(len(before) - from_top)
    old, new = np.sort(before)[positions], np.sort(after)[positions]
    return lambda scores: scores + np.interp(scores, old, new - old)
