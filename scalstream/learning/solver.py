"""L2-regularised logistic regression on sparse rows, fitted from scratch by Newton's method."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array
from scipy.special import expit

from scalstream.text.compiled import compiled
from scalstream.text.rows import Rows
from scalstream.text.weights import columns_in_use

Floats = NDArray[np.float64]

_INTERCEPT_PENALTY = 1.0
_TOLERANCE = 1e-3
_MOST_STEPS = 50


@dataclass(frozen=True)
class LinearModel:
    features: NDArray[np.int32]
    """Sorted. Every other feature has weight 0."""
    weights: NDArray[np.float32]
    intercept: float

    def dense(self, width: int) -> NDArray[np.float32]:
        weights = np.zeros(width, np.float32)
        weights[self.features] = self.weights
        return weights

    def score(self, rows: csr_array | Rows) -> NDArray[np.float32]:
        """Each row's logit."""
        logits: NDArray[np.float32] = rows @ self.dense(rows.shape[1]) + np.float32(self.intercept)
        return logits


def fit_logistic(
    rows: csr_array,
    relevant: ArrayLike,
    weights: ArrayLike | None = None,
    strength: float = 10.0,
) -> LinearModel:
    """Minimise ½‖w‖² + strength · Σ weight · log loss."""
    targets = np.asarray(relevant, np.float64)
    costs = strength * (np.ones(len(targets)) if weights is None else np.asarray(weights, float))
    if not targets.shape == costs.shape == (rows.shape[0],):
        raise ValueError(f"{rows.shape[0]} rows need as many labels and weights")
    if not (np.isfinite(costs) & (costs >= 0)).all():
        raise ValueError("weights and strength must be finite and not negative")

    features, columns = columns_in_use(rows.indices, rows.shape[1])
    compact = csr_array(
        (rows.data.astype(np.float64), columns, rows.indptr), shape=(len(targets), len(features))
    )
    solution = _minimise(compact, targets, costs)
    return LinearModel(features, solution[:-1].astype(np.float32), float(solution[-1]))


def _minimise(rows: csr_array, targets: Floats, costs: Floats) -> Floats:
    """The last coordinate is the intercept."""
    point = np.zeros(rows.shape[1] + 1)
    penalty = np.append(np.ones(rows.shape[1]), _INTERCEPT_PENALTY)
    transposed = rows.T

    def evaluate(point: Floats) -> tuple[float, Floats]:
        logits = rows @ point[:-1] + point[-1]
        losses = np.logaddexp(0, logits) - targets * logits
        return float((costs * losses).sum() + 0.5 * (penalty * point**2).sum()), expit(logits)

    height, chances = evaluate(point)
    for _ in range(_MOST_STEPS):
        errors = costs * (chances - targets)
        gradient = np.append(transposed @ errors, errors.sum()) + penalty * point
        curvatures = costs * chances * (1 - chances)
        step = _newton_step(rows.indptr, rows.indices, rows.data, curvatures, penalty, gradient)
        promised = -(gradient * step).sum()
        while (reached := evaluate(point + step))[0] > height + 1e-9 * abs(height):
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
    curvatures: Floats,
    penalty: Floats,
    gradient: Floats,
) -> Floats:
    """Solve Hessian · step = -gradient roughly, by conjugate gradients."""
    step, residual, direction = np.zeros(len(gradient)), -gradient, -gradient
    size = (residual * residual).sum()
    small_enough = 0.01 * size
    for _ in range(_MOST_STEPS):
        if size <= small_enough:
            break
        product = penalty * direction
        for row in range(len(curvatures)):
            entries = range(np.uint64(starts[row]), np.uint64(starts[row + 1]))
            along = direction[-1]
            for entry in entries:
                along += values[entry] * direction[np.uint32(columns[entry])]
            along *= curvatures[row]
            for entry in entries:
                product[np.uint32(columns[entry])] += values[entry] * along
            product[-1] += along
        length = size / (direction * product).sum()
        step += length * direction
        residual -= length * product
        previous, size = size, (residual * residual).sum()
        direction = residual + size / previous * direction
    return step
