"""Many weighed texts that are scored again and again, as an audit's are."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from scalstream.text.compiled import compiled
from scalstream.text.counts import FEATURES, Counts
from scalstream.text.hashing import Bytes
from scalstream.text.instructions import prefetch
from scalstream.text.weights import AHEAD, DAMPED, Features, Floats, Starts, weigh

_SQUARED = DAMPED**2


class Rows:
    """Acts as `weigh(counts.select(chosen), idf)`, but keeps the counts as they are and no copy."""

    def __init__(self, counts: Counts, chosen: Starts, idf: Floats) -> None:
        self.shape = len(chosen), FEATURES
        self._counts, self._chosen, self._idf = counts, chosen, idf
        squares = self._sums(_SQUARED, idf**2)
        self._scales: Floats = np.reciprocal(np.sqrt(np.where(squares > 0, squares, 1)))

    def __getitem__(self, rows: ArrayLike) -> csr_array:
        return weigh(self._counts.select(self._chosen[np.asarray(rows)]), self._idf)

    def __matmul__(self, weights: Floats) -> Floats:
        return self._sums(DAMPED, self._idf * weights) * self._scales

    def _sums(self, by_count: Floats, by_feature: Floats) -> Floats:
        counts = self._counts
        sums = _sum_rows(counts.starts, counts.features, counts.counts, by_count, by_feature)
        return sums[self._chosen]


@compiled
def _sum_rows(
    starts: Starts, features: Features, counts: Bytes, by_count: Floats, by_feature: Floats
) -> Floats:
    sums, last = np.empty(len(starts) - 1, np.float32), np.uint64(len(features) - 1)
    for row in range(len(sums)):
        total = np.float32(0)
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            prefetch(by_feature, features[min(entry + AHEAD, last)])
            total += by_count[counts[entry]] * by_feature[np.uint32(features[entry])]
        sums[row] = total
    return sums
