"""From a model's score to the chance that the arrival is relevant."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from scalstream.estimation.cells import unpack
from scalstream.estimation.evidence import Census
from scalstream.estimation.posterior import Floats
from scalstream.estimation.prior import Prior
from scalstream.sampling.ranks import RANK_BINS, RANK_CENTRES

_REACH = 30.0
_SLOPE_BEYOND = 0.5
_RECENCY = 0.65
"""A slice's weight beside the next one's."""
_CURVE_WORTH = 2
"""In arrivals, for the rank bins that hold few."""
_MOST_LIFT = 0.4
_STEEP = 2.2
"""In log odds for each e-fold of rank."""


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


def chances_lately(
    census: Census, prior: Prior, coefficients: Floats, past: Floats, to_come: Floats
) -> Floats:
    """The chances `to_come` by rank bin, brought in line with the latest rows of the `past`.

    Both have a column for each draw.
    """
    past, to_come = _typical(past), _typical(to_come)
    (rank_bins, scores, _), recent = unpack(census.cells), census.distinct * _RECENCY**census.ages
    # The curve for arrivals to come has no swell in it, and so is too low on an average day.
    calm = _typical(prior.terms(rank_bins, scores).chances(coefficients[:, ::10]))
    lift = recent @ (past - calm) / (recent @ (calm * (1 - calm)) + 1)
    by_score = _log_odds(to_come) + np.clip(lift, -_MOST_LIFT, _MOST_LIFT)
    # Scores shift as a model learns, and ranks do not. But ranks blur a curve where it is steep.
    relevant, arrivals = (np.bincount(rank_bins, recent * each, RANK_BINS) for each in (past, 1))
    by_rank = _log_odds((relevant + _CURVE_WORTH * to_come) / (arrivals + _CURVE_WORTH))
    slopes = np.abs(np.gradient(by_score, np.log(RANK_CENTRES)))
    steepest = np.lib.stride_tricks.sliding_window_view(np.pad(slopes, 3, "edge"), 7).max(axis=1)
    chances: Floats = expit(by_score + (by_rank - by_score) / (1 + (steepest / _STEEP) ** 4))
    return chances


def _typical(draws: Floats) -> Floats:
    """Between the median and the mean, which a few draws of a fat tail would pull up."""
    typical: Floats = np.sqrt(draws).mean(axis=1) ** 2
    return typical


def _log_odds(chances: Floats) -> Floats:
    log_odds: Floats = logit(chances.clip(1e-9, 1 - 1e-4))
    return log_odds
