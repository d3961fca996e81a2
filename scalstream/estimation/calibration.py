"""From a model's score to the chance that the arrival is relevant."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from scalstream.estimation.posterior import Floats

_REACH = 30.0
_SLOPE_BEYOND = 0.5


class Calibration(NamedTuple):
    """The curve for the arrivals to come, as a rising line through points."""

    scores: list[float]
    log_odds: list[float]

    @classmethod
    def from_scores_alone(cls) -> "Calibration":
        return cls([-_REACH, _REACH], [-_REACH, _REACH])

    @classmethod
    def through(cls, scores: Floats, log_odds: Floats) -> "Calibration":
        def extended(values: Floats, by: float) -> list[float]:
            return [float(values[0] - by), *values.tolist(), float(values[-1] + by)]

        return cls(extended(scores, _REACH), extended(log_odds, _SLOPE_BEYOND * _REACH))

    def chances(self, scores: NDArray[np.float32]) -> Floats:
        chances: Floats = expit(np.interp(scores, self.scores, self.log_odds))
        return chances

    def score_at(self, log_odds: float) -> float:
        return float(np.interp(log_odds, self.log_odds, self.scores))
