"""Token counts to tf-idf rows of unit length."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from scalstream.text.compiled import compiled
from scalstream.text.counts import FEATURES, Counts
from scalstream.text.tokens import FIRST_PHRASE

_PHRASE_WEIGHT = 0.6
_DAMPED = (1 + np.log(np.arange(256).clip(1))).astype(np.float32)


def inverse_frequency(counts: Counts) -> NDArray[np.float32]:
    """Each feature's idf, smoothed so that it is positive whatever the texts are."""
    holding = np.bincount(counts.features, minlength=FEATURES).astype(np.float32)
    idf: NDArray[np.float32] = 1 + np.log((1 + len(counts)) / (1 + holding))
    # Plain idf gives most of a row's length to names and typos that will never recur.
    idf *= (holding + 2) / (holding + 7)
    idf[FIRST_PHRASE:] *= _PHRASE_WEIGHT
    return idf


def weigh(counts: Counts, idf: NDArray[np.float32]) -> csr_array:
    """(1 + ln tf) · idf, in rows of unit length. A text without tokens has an empty row."""
    values = _unit_rows(counts.starts, counts.features, counts.counts, idf)
    starts = counts.starts.astype(np.int32 if len(values) < 2**31 else np.int64)
    # scipy sorts indices in place when it sees fit, so it gets its own copy.
    return csr_array((values, counts.features.copy(), starts), shape=(len(counts), FEATURES))


@compiled
def _unit_rows(
    starts: NDArray[np.int64],
    features: NDArray[np.int32],
    counts: NDArray[np.uint8],
    idf: NDArray[np.float32],
) -> NDArray[np.float32]:
    values = np.empty(len(features), np.float32)
    for row in range(len(starts) - 1):
        entries = range(np.uint64(starts[row]), np.uint64(starts[row + 1]))
        squares = 0.0
        for entry in entries:
            value = _DAMPED[counts[entry]] * idf[np.uint32(features[entry])]
            values[entry] = value
            squares += value * value
        scale = np.float32(1 / np.sqrt(squares) if squares > 0 else 0)
        for entry in entries:
            values[entry] *= scale
    return values
