"""Score one batch under many sparse models."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from scalstream.learning.solver import LinearModel
from scalstream.text.compiled import compiled

_MOST_FOR_BISECTION = 1000


def score_sums(rows: csr_array, sums: Sequence[Sequence[LinearModel]]) -> NDArray[np.float32]:
    """A row of logits for each sum of models."""
    scores = np.zeros((len(sums), rows.shape[0]), np.float32)
    few = rows.nnz <= _MOST_FOR_BISECTION
    scratch = np.zeros(0 if few else rows.shape[1], np.float32)
    for logits, models in zip(scores, sums, strict=True):
        for model in models:
            logits += np.float32(model.intercept)
            if few:
                _add_by_bisection(
                    rows.indptr, rows.indices, rows.data, model.features, model.weights, logits
                )
            else:
                scratch[model.features] += model.weights
        if not few:
            logits += rows @ scratch
            for model in models:
                scratch[model.features] = 0
    return scores


@compiled
def _add_by_bisection(
    starts: NDArray[np.int32],
    columns: NDArray[np.int32],
    values: NDArray[np.float32],
    features: NDArray[np.int32],
    weights: NDArray[np.float32],
    logits: NDArray[np.float32],
) -> None:
    for row in range(len(logits)):
        for entry in range(starts[row], starts[row + 1]):
            position = np.searchsorted(features, columns[entry])
            if position < len(features) and features[position] == columns[entry]:
                logits[row] += values[entry] * weights[position]
