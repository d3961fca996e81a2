"""A cell sums up what a watch made of an arrival: its rank, its score and whether it alerted."""

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.intp]

# Cells are stored, so these three cannot change without a migration.
_SCORE_BINS = 48
_LOWEST_SCORE = -14.0
_SCORE_STEP = 0.5


def cells_of(
    rank_bins: Integers, scores: NDArray[np.float32], alerted: NDArray[np.bool_]
) -> Integers:
    score_bins = ((scores - _LOWEST_SCORE) / _SCORE_STEP).astype(np.intp).clip(0, _SCORE_BINS - 1)
    cells: Integers = (rank_bins * _SCORE_BINS + score_bins) * 2 + alerted
    return cells


def rank_bin_of(cell: int) -> int:
    return cell // (2 * _SCORE_BINS)


def was_alerted(cell: int) -> bool:
    return cell % 2 == 1


def unpack(cells: Integers) -> tuple[Integers, NDArray[np.float64], NDArray[np.bool_]]:
    """The rank bins, the central scores and the decisions."""
    rank_bins, score_bins = np.divmod(cells // 2, _SCORE_BINS)
    return rank_bins, _LOWEST_SCORE + (score_bins + 0.5) * _SCORE_STEP, cells % 2 == 1
