"""L2-regularised logistic regression, fitted from scratch by Newton's method."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array
from scipy.special import expit

from scalstream.learning.rows import WIDTH, FeatureRows
from scalstream.text.compiled import compiled
from scalstream.text.weights import columns_in_use

Floats = NDArray[np.float64]

_INTERCEPT_PENALTY = 1.0
_TOLERANCE = 1e-3
_MOST_STEPS = 50


class _Scorable(Protocol):
    """Rows that can be multiplied by weights."""

    def __matmul__(self, weights: NDArray[np.float32]) -> NDArray[np.float32]: ...


@dataclass(frozen=True)
class LinearModel:
    """A logistic model in the form that is smallest to keep and to send."""

    features: NDArray[np.int32]
    """Sorted. Every other feature has weight 0."""
    weights: NDArray[np.float32]
    intercept: float

    def all_weights(self) -> NDArray[np.float32]:
        weights = np.zeros(WIDTH, np.float32)
        weights[self.features] = self.weights
        return weights

    def score(self, rows: _Scorable) -> NDArray[np.float32]:
        """Each whole row's logit."""
        return rows @ self.all_weights() + np.float32(self.intercept)


def fit_logistic(
    rows: FeatureRows,
    relevant: ArrayLike,
    weights: ArrayLike | None = None,
    strength: float = 10.0,
) -> LinearModel:
    """Minimise ½‖w‖² + strength · Σ weight · log loss."""
    targets = np.asarray(relevant, np.float64)
    costs = strength * (np.ones(len(targets)) if weights is None else np.asarray(weights, float))
    if not targets.shape == costs.shape == (len(rows),):
        raise ValueError(f"{len(rows)} rows need as many labels and weights")
    if not (np.isfinite(costs) & (costs >= 0)).all():
        raise ValueError("weights and strength must be finite and not negative")

    words, dense = rows.words, np.ascontiguousarray(rows.dense, np.float32)
    features, columns = columns_in_use(words.indices, words.shape[1])
    compact = csr_array(
        (words.data.astype(np.float64), columns, words.indptr), shape=(len(targets), len(features))
    )
    solution = _minimise(compact, dense, targets, costs)
    features = np.append(features, words.shape[1] + np.arange(dense.shape[1], dtype=np.int32))
    return LinearModel(features, solution[:-1].astype(np.float32), float(solution[-1]))


def _minimise(
    rows: csr_array, dense: NDArray[np.float32], targets: Floats, costs: Floats
) -> Floats:
    """The coordinates are the sparse columns, the dense ones and the intercept."""
    first = rows.shape[1]
    point = np.zeros(first + dense.shape[1] + 1)
    penalty = np.append(np.ones(len(point) - 1), _INTERCEPT_PENALTY)
    transposed = rows.T

    def evaluate(point: Floats) -> tuple[float, Floats]:
        logits = rows @ point[:first] + dense @ point[first:-1].astype(np.float32) + point[-1]
        losses = np.logaddexp(0, logits) - targets * logits
        return float((costs * losses).sum() + 0.5 * (penalty * point**2).sum()), expit(logits)

    height, chances = evaluate(point)
    for _ in range(_MOST_STEPS):
        errors = costs * (chances - targets)
        slopes = transposed @ errors, errors.astype(np.float32) @ dense, [errors.sum()]
        gradient = np.concatenate(slopes) + penalty * point
        curvatures = costs * chances * (1 - chances)
        step = _newton_step(
            rows.indptr, rows.indices, rows.data, dense, curvatures, penalty, gradient
        )
        promised = -(gradient * step).sum()
        while (reached := evaluate(point + step))[0] > height + 1e-6 * abs(height):
            step /= 2
        point, (height, chances) = point + step, reached
        if promised <= _TOLERANCE * height:
            break
    return point


@compiled
def _newton_step(
    starts: NDArray[np.int32],
    columns: NDArray[np.int32],
    values: Floats,
    dense: NDArray[np.float32],
    curvatures: Floats,
    penalty: Floats,
    gradient: Floats,
) -> Floats:
    """Solve Hessian · step = -gradient roughly, by conjugate gradients."""
    step, residual, direction = np.zeros(len(gradient)), -gradient, -gradient
    size = (residual * residual).sum()
    small_enough, first = 0.01 * size, len(gradient) - 1 - dense.shape[1]
    alongs = np.zeros(len(curvatures), np.float32)
    for _ in range(_MOST_STEPS):
        if size <= small_enough:
            break
        product = penalty * direction
        if dense.size:
            alongs = dense @ direction[first:-1].astype(np.float32)
        for row in range(len(curvatures)):
            entries = range(np.uint64(starts[row]), np.uint64(starts[row + 1]))
            along = direction[-1] + (alongs[row] if dense.size else 0)
            for entry in entries:
                along += values[entry] * direction[np.uint32(columns[entry])]
            along *= curvatures[row]
            for entry in entries:
                product[np.uint32(columns[entry])] += values[entry] * along
            product[-1] += along
            alongs[row] = along
        if dense.size:
            product[first:-1] += alongs @ dense
        length = size / (direction * product).sum()
        step += length * direction
        residual -= length * product
        previous, size = size, (residual * residual).sum()
        direction = residual + size / previous * direction
    return step
