"""What a watch's curve is expected to look like before its labels are read.

It draws on scores alone, which cost no labels. docs/methods.md says where its numbers come from.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from scalstream.estimation.cells import Integers, unpack
from scalstream.estimation.evidence import Census
from scalstream.estimation.posterior import Floats, process_basis
from scalstream.sampling.ranks import RANK_CENTRES
from scalstream.sampling.window import SLICES

# The trend's terms: level, slope on the score, more of it at low scores, slope on the height,
# and more of it far below the head.
_TREND_MEAN = np.array([-2.3, 0.8, 0.5, 0.85, -0.15])
_TREND_SD = np.array([0.9, 0.3, 0.85, 0.3, 0.8])
_TREND_CORRELATION = np.array(
    [
        [1.0, -0.6, 0.7, -0.6, 0.1],
        [-0.6, 1.0, -0.25, 0.4, -0.3],
        [0.7, -0.25, 1.0, -0.6, -0.45],
        [-0.6, 0.4, -0.6, 1.0, -0.05],
        [0.1, -0.3, -0.45, -0.05, 1.0],
    ]
)
_TREND = np.linalg.cholesky(_TREND_CORRELATION * np.outer(_TREND_SD, _TREND_SD))

_HEAD_SCORE = -2.0
_SMALLEST_HEAD = 3
_ORDINARY_SWELL = 0.4
_DEEPEST_MEASURED = -6.5


def _wiggles(places: Floats, length: float) -> Floats:
    return process_basis(np.exp(-0.5 * ((places[:, None] - places) / length) ** 2), 0.98)


_SCORES = np.arange(-9, 4.1, 0.25)
_SCORE_WIGGLES = 0.7 * _wiggles(_SCORES, 1.2)
_RANK_WIGGLES = 0.35 * _wiggles(np.log(RANK_CENTRES), 2.0)
_AGES = np.arange(SLICES)
_SLICE_EFFECTS = np.linalg.cholesky(0.6 ** np.abs(_AGES[:, None] - _AGES))


@dataclass(frozen=True)
class Terms:
    """logit p = offset + basis @ z, for standard normal z."""

    offset: Floats
    basis: Floats

    def chances(self, coefficients: Floats) -> Floats:
        """For each column of coefficients z."""
        chances: Floats = expit(self.offset[:, None] + self.basis @ coefficients)
        return chances


@dataclass(frozen=True)
class Prior:
    head: float
    """The share of the stream that the model thinks relevant, outside bursts."""
    surges: Floats
    """For each age, the log of how far the slice's head exceeds an ordinary one."""

    @classmethod
    def of(cls, census: Census) -> "Prior":
        scores, texts = unpack(census.cells)[1], census.distinct
        likely = expit(scores) * (scores > _HEAD_SCORE) * texts
        heads, sizes = np.bincount(census.ages, likely), np.bincount(census.ages, texts)
        levels, filled = np.log((heads + _SMALLEST_HEAD) / sizes.clip(1)), sizes > 0
        usual = np.median(levels[np.unique(census.ages)])
        surges = (levels - usual - _ORDINARY_SWELL).clip(0) * filled
        return cls(float((heads @ np.exp(-surges) + _SMALLEST_HEAD) / max(texts.sum(), 1)), surges)

    def terms(self, rank_bins: Integers, scores: Floats, ages: Integers | None = None) -> Terms:
        """Without `ages`, for arrivals to come."""
        # Height is measured from the head, so that one prior serves common and rare watches.
        height, scores = np.log(self.head / RANK_CENTRES[rank_bins]), scores.clip(*_SCORES[[0, -1]])
        # Carried on for ever, a doubtful slope would put most of a very rare kind in the tail.
        beyond, height = (height - _DEEPEST_MEASURED).clip(max=0), height.clip(_DEEPEST_MEASURED)
        level = np.ones(len(scores))
        trend = np.column_stack(
            [
                level,
                scores + 2,
                (scores + 2.5).clip(max=0),
                (height + 1).clip(max=2),
                (height + 2.5).clip(max=0),
            ]
        )
        # By Bayes's rule, a burst multiplies the odds at every score by its own size.
        surge = 0 * level if ages is None else self.surges[ages]
        slices = _SLICE_EFFECTS[0 * rank_bins if ages is None else ages.clip(max=SLICES - 1)]
        tilts = scores.clip(-6, 2), height.clip(-4, 2)
        columns = [
            trend @ _TREND,
            _RANK_WIGGLES[rank_bins],
            _SCORE_WIGGLES[np.searchsorted(_SCORES, scores)],
            0.5 * slices,
            0.15 * slices * (tilts[0] + 1)[:, None],
            0.25 * slices * (tilts[1] + 1)[:, None],
            surge[:, None] * np.column_stack([0.6 * level, 0.3 * tilts[0], 0.3 * tilts[1]]),
        ]
        return Terms(trend @ _TREND_MEAN + surge + beyond, np.column_stack(columns))
