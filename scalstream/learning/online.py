"""The model that screens: a periodic refit, and a river model that learns each label since."""

import numpy as np
from river import linear_model, optim
from scipy.sparse import csr_array

from scalstream.learning.scoring import score_sums
from scalstream.learning.solver import LinearModel

_LEARNING_RATE = 0.5


class OnlineModel:
    """river holds only the correction to the last refit, so its export stays small and quick."""

    def __init__(self, refit: LinearModel) -> None:
        self._refit = refit
        self._river = linear_model.LogisticRegression(
            optimizer=optim.SGD(_LEARNING_RATE), intercept_lr=0.0
        )
        self.parts: tuple[LinearModel, ...] = (refit,)
        """Immutable models whose logits add up to this one's."""

    def learn(self, rows: csr_array, relevant: list[bool]) -> None:
        """One step of stochastic gradient descent for each row, in order."""
        features, values, starts = rows.indices.tolist(), rows.data.tolist(), rows.indptr.tolist()
        offsets = score_sums(rows, [[self._refit]])[0].tolist()
        for start, end, offset, label in zip(starts, starts[1:], offsets, relevant, strict=False):
            self._river.intercept = offset
            example = dict(zip(features[start:end], values[start:end], strict=True))
            self._river.learn_one(example, label)
        self.parts = (self._refit, self._export())

    def _export(self) -> LinearModel:
        weights = self._river.weights
        features = np.fromiter(weights.keys(), np.int32, len(weights))
        order = np.argsort(features)
        values = np.fromiter(weights.values(), np.float32, len(weights))
        return LinearModel(features[order], values[order], 0.0)
