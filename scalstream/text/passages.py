"""The best passage of each long text, so that padding cannot hide a threat.

A row lists its features in order of first occurrence, so a run of entries stands for a passage,
and nothing is tokenised twice.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from scalstream.text.compiled import compiled
from scalstream.text.counts import Counts
from scalstream.text.weights import Floats, Starts, dot, row_lengths

_LONG = 2.5
"""In typical texts."""
_BLOCKS_IN_A_TEXT = 4
_FEWEST_BLOCKS, _MOST_BLOCKS = 2, 8
"""So a passage is from half as long as a typical text to twice as long."""
_SMALLEST_TYPICAL = 40


def typical_size(counts: Counts, rows: Starts | None = None) -> int:
    """The features of a typical text among these rows, or among all."""
    sizes = np.diff(counts.starts)[slice(None) if rows is None else rows]
    return max(int(np.median(sizes)) if len(sizes) else 0, _SMALLEST_TYPICAL)


def best_passages(
    counts: Counts, idf: Floats, weights: Sequence[Floats], typical: int
) -> tuple[NDArray[np.intp], Floats]:
    """The long rows, and what `dot` would give for the best passage of each."""
    long = np.flatnonzero(np.diff(counts.starts) > _LONG * typical)
    if not len(long):
        return long, np.zeros((len(weights), 0), np.float32)
    texts = counts.select(long)
    starts, firsts = _blocks(texts.starts, typical // _BLOCKS_IN_A_TEXT)
    blocks = replace(texts, starts=starts)
    return long, _best(dot(blocks, idf, weights), row_lengths(blocks, idf), firsts)


@compiled
def _blocks(starts: Starts, size: int) -> tuple[Starts, Starts]:
    """Where each block starts, and each row's first block."""
    firsts = np.zeros(len(starts), np.int64)
    firsts[1:] = np.cumsum((starts[1:] - starts[:-1]) // size)
    blocks = np.full(firsts[-1] + 1, starts[-1])
    for row in range(len(starts) - 1):
        for block in range(firsts[row + 1] - firsts[row]):
            blocks[firsts[row] + block] = starts[row] + block * size
    return blocks, firsts


@compiled
def _best(products: Floats, lengths: Floats, firsts: Starts) -> Floats:
    best = np.full((len(products), len(firsts) - 1), -np.inf, np.float32)
    for row in range(len(firsts) - 1):
        for first in range(firsts[row], firsts[row + 1] - _FEWEST_BLOCKS + 1):
            stop = min(first + _MOST_BLOCKS, firsts[row + 1])
            for model in range(len(products)):
                product = squares = np.float32(0)
                for block in range(first, stop):
                    product += products[model, block] * lengths[block]
                    squares += lengths[block] ** 2
                    if block - first + 1 >= _FEWEST_BLOCKS:
                        best[model, row] = max(best[model, row], product / np.sqrt(squares))
    return best
