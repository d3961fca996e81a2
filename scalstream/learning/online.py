"""The model that screens: a periodic refit, moved by river for each label since."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from scalstream.learning.rows import FeatureRows
from scalstream.learning.solver import LinearModel
from scalstream.text.counts import FEATURES

if TYPE_CHECKING:
    from river.linear_model import LogisticRegression

_LEARNING_RATE = 0.5
_FORESEEN = 4.0
"""With this margin a step would move the logit by under 0.01, which is not worth its time."""


def new_learner() -> "LogisticRegression":
    """The first call imports river: a second and 60 MB, which workers and screeners are spared."""
    from river import linear_model, optim

    return linear_model.LogisticRegression(optim.SGD(_LEARNING_RATE), intercept_lr=0.0)


@dataclass(frozen=True)
class OnlineModel:
    """A logistic model in the form that is fastest to score and to update."""

    weights: NDArray[np.float32]
    """One for each feature, so that scoring needs no look-up."""
    intercept: float

    @classmethod
    def of(cls, refit: LinearModel) -> "OnlineModel":
        return cls(refit.all_weights(), refit.intercept)

    def score(self, rows: FeatureRows) -> NDArray[np.float32]:
        logits: NDArray[np.float32] = rows @ self.weights + np.float32(self.intercept)
        return logits

    def updated(self, rows: FeatureRows, relevant: list[bool]) -> "OnlineModel":
        """After one step of stochastic gradient descent for each row, in order.

        river learns the correction to the present logits. That equals its holding every weight,
        and spares exporting them all after each label.
        """
        learner = new_learner()
        words, dense_features = rows.words, range(FEATURES, FEATURES + rows.dense.shape[1])
        features, values, starts = (
            words.indices.tolist(),
            words.data.tolist(),
            words.indptr.tolist(),
        )
        for at, (logit, label) in enumerate(zip(self.score(rows).tolist(), relevant, strict=True)):
            if (logit if label else -logit) < _FORESEEN:
                learner.intercept, own = logit, slice(starts[at], starts[at + 1])
                example = dict(zip(features[own], values[own], strict=True))
                example.update(zip(dense_features, rows.dense[at].tolist(), strict=True))
                learner.learn_one(example, label)
        corrections, weights = learner.weights, self.weights.copy()
        weights[np.fromiter(corrections, np.intp)] += np.fromiter(corrections.values(), np.float32)
        return OnlineModel(weights, self.intercept)

    def sparse(self) -> LinearModel:
        features = np.flatnonzero(self.weights).astype(np.int32)
        return LinearModel(features, self.weights[features], self.intercept)
