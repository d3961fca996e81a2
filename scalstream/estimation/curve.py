"""The chance that an arrival is relevant, as a smooth function of its score, rank and slice.

docs/methods.md says where the prior's numbers come from.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from scalstream.estimation.cells import Integers, unpack
from scalstream.estimation.evidence import Census
from scalstream.estimation.posterior import Floats, Likelihood, Posterior, process_basis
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

_LABEL_WORTH = 0.75
"""Near-copies arrive together, so a label says less than an independent one would."""
_HEAD_SCORE = -2.0
_SMALLEST_HEAD = 3


def _wiggles(places: Floats, length: float) -> Floats:
    return process_basis(np.exp(-0.5 * ((places[:, None] - places) / length) ** 2), 0.98)


_SCORES = np.arange(-9, 4.1, 0.25)
_SCORE_WIGGLES = 0.7 * _wiggles(_SCORES, 1.2)
_RANK_WIGGLES = 0.35 * _wiggles(np.log(RANK_CENTRES), 2.0)
_AGES = np.arange(SLICES)
_SLICE_EFFECTS = np.linalg.cholesky(0.6 ** np.abs(_AGES[:, None] - _AGES))


def prior_terms(
    ages: Integers, rank_bins: Integers, scores: Floats, head: float
) -> tuple[Floats, Floats]:
    """The prior's mean logit and its basis. `head` is the share that the model thinks relevant."""
    # Height is measured from the head, so that one prior serves common and rare watches.
    height, scores = np.log(head / RANK_CENTRES[rank_bins]), scores.clip(*_SCORES[[0, -1]])
    trend = np.column_stack(
        [
            np.ones(len(scores)),
            scores + 2,
            (scores + 2.5).clip(max=0),
            (height + 1).clip(max=2),
            (height + 2.5).clip(max=0),
        ]
    )
    slices = _SLICE_EFFECTS[ages.clip(max=SLICES - 1)]
    columns = [
        trend @ _TREND,
        _RANK_WIGGLES[rank_bins],
        _SCORE_WIGGLES[np.searchsorted(_SCORES, scores)],
        0.5 * slices,
        0.15 * slices * (scores.clip(-6, 2) + 1)[:, None],
        0.25 * slices * (height.clip(-4, 2) + 1)[:, None],
    ]
    return trend @ _TREND_MEAN, np.column_stack(columns)


@dataclass(frozen=True)
class Curve:
    posterior: Posterior
    offset: Floats
    basis: Floats
    head: float

    @classmethod
    def fit(cls, census: Census, relevant: Floats, labelled: Floats) -> "Curve":
        """The counts are those of each row's sample."""
        rank_bins, scores, _ = unpack(census.cells)
        likely = (expit(scores) * (scores > _HEAD_SCORE)) @ census.documents
        head = float((likely + _SMALLEST_HEAD) / census.documents.sum())
        offset, basis = prior_terms(census.ages, rank_bins, scores, head)
        seen = labelled > 0
        counts = _LABEL_WORTH * relevant[seen], _LABEL_WORTH * labelled[seen]
        return cls(
            Posterior.fit(Likelihood(offset[seen], basis[seen], *counts)), offset, basis, head
        )

    def chances(self, coefficients: Floats) -> Floats:
        """For each row of the census, and each column of coefficients."""
        chances: Floats = expit(self.offset[:, None] + self.basis @ coefficients)
        return chances

    def chances_now(self, rank_bins: Integers, scores: Floats, coefficients: Floats) -> Floats:
        """The same for arrivals to come."""
        offset, basis = prior_terms(np.zeros(len(scores), np.intp), rank_bins, scores, self.head)
        chances: Floats = expit(offset[:, None] + basis @ coefficients)
        return chances
