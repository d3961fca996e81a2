"""A cell sums up what a watch made of an arrival, in one number.

From its lowest bit up: whether it alerted, its score and rank, low priority, and its campaign.
"""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from scalstream.sampling.sampled import IN_A_CAMPAIGN

Integers = NDArray[np.intp]
Cells = TypeVar("Cells", int, Integers)

# Cells are stored, so these cannot change without a migration.
_SCORE_BINS = 48
_LOWEST_SCORE = -14.0
_SCORE_STEP = 0.5
LOW_PRIORITY = 1 << 12


def cells_of(
    rank_bins: Integers, scores: NDArray[np.float32], alerted: NDArray[np.bool_]
) -> Integers:
    score_bins = ((scores - _LOWEST_SCORE) / _SCORE_STEP).astype(np.intp).clip(0, _SCORE_BINS - 1)
    cells: Integers = (rank_bins * _SCORE_BINS + score_bins) * 2 + alerted
    return cells


def campaign_bits(names: NDArray[np.uint64]) -> Integers:
    """What to add to the cells of these campaigns' members. The reservoir keeps only the flag."""
    return (names >> np.uint64(16)).astype(np.intp) * 2 * IN_A_CAMPAIGN + IN_A_CAMPAIGN


def campaign_of(cells: Cells) -> Cells:
    """0 outside any."""
    return cells // IN_A_CAMPAIGN


def band_of(cells: Cells) -> Cells:
    """The cell less its score and priority. Segments are counted by band, to keep tallies small."""
    ranks = cells % LOW_PRIORITY // (2 * _SCORE_BINS)
    return campaign_of(cells) * IN_A_CAMPAIGN + ranks * 2 * _SCORE_BINS + cells % 2


def rank_bin_of(cell: Cells) -> Cells:
    return cell % LOW_PRIORITY // (2 * _SCORE_BINS)


def was_alerted(cell: int) -> bool:
    return cell % 2 == 1


def was_high(cell: int) -> bool:
    return cell & (LOW_PRIORITY | 1) == 1


def without_alert(cell: Cells) -> Cells:
    return cell & ~(LOW_PRIORITY | 1)


def unpack(cells: Integers) -> tuple[Integers, NDArray[np.float64], NDArray[np.bool_]]:
    """The rank bins, the central scores and the decisions."""
    rank_bins, score_bins = np.divmod(cells % LOW_PRIORITY // 2, _SCORE_BINS)
    return rank_bins, _LOWEST_SCORE + (score_bins + 0.5) * _SCORE_STEP, cells % 2 == 1
