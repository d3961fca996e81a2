"""Notice when relevant documents begin to turn up where the model did not expect them."""

import math
from collections.abc import Iterable

from river.drift import PageHinkley

_REMEMBERED = 300


def surprise(score: float) -> float:
    """Of a relevant verdict on a document with this logit."""
    return math.log1p(math.exp(min(-score, 30)))


class DriftDetector:
    """river's Page-Hinkley test for a rise in the surprise of relevant verdicts."""

    def __init__(self, history: Iterable[float] = ()) -> None:
        self._test = PageHinkley(min_instances=20, delta=0.3, threshold=5.0, mode="up")
        self.history: list[float] = []
        """Enough to rebuild the test after a restart."""
        for surprise in history:
            self.update(surprise)

    def update(self, surprise: float) -> bool:
        self._test.update(surprise)
        self.history = [] if self._test.drift_detected else [*self.history, surprise][-_REMEMBERED:]
        return self._test.drift_detected
