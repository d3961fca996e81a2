"""The chance that an arrival is relevant, as a smooth function of its rank, score and slice."""

from dataclasses import dataclass

import numpy as np

from scalstream.estimation.cells import Integers, unpack
from scalstream.estimation.evidence import Evidence
from scalstream.estimation.posterior import Floats, Likelihood, Posterior, process_basis
from scalstream.sampling.ranks import RANK_CENTRES
from scalstream.sampling.window import SLICES

_HEIGHTS: Floats = np.log(0.02 / RANK_CENTRES)
"""How far each rank bin lies above the top 2%, in natural logarithms."""
_WIGGLES = process_basis(np.exp(-0.5 * ((_HEIGHTS[:, None] - _HEIGHTS) / 2.0) ** 2))
_AGES = np.arange(SLICES)
_SLICE_EFFECTS = np.linalg.cholesky(0.6 ** np.abs(_AGES[:, None] - _AGES))


def _terms(ages: Integers, rank_bins: Integers, scores: Floats) -> tuple[Floats, Floats]:
    height = _HEIGHTS[rank_bins]
    slices = _SLICE_EFFECTS[ages.clip(max=SLICES - 1)]
    offset = -1.0 + 0.7 * height + 0.7 * scores
    columns = [
        np.full(len(height), 2.0),
        0.4 * height,
        0.3 * (scores + 2),
        0.8 * _WIGGLES[rank_bins],
        0.5 * slices,
        0.2 * slices * height[:, None],
    ]
    return offset, np.column_stack(columns)


@dataclass(frozen=True)
class Curve:
    posterior: Posterior
    offset: Floats
    basis: Floats

    @classmethod
    def fit(cls, evidence: Evidence) -> "Curve":
        offset, basis = _terms(evidence.ages, *unpack(evidence.cells)[:2])
        relevant, labelled = evidence.labels
        seen = labelled > 0
        likelihood = Likelihood(offset[seen], basis[seen], relevant[seen], labelled[seen])
        return cls(Posterior.fit(likelihood), offset, basis)

    def logits(self, coefficients: Floats) -> Floats:
        """For each row of the evidence, and each column of coefficients."""
        return self.offset[:, None] + self.basis @ coefficients

    def logits_now(self, rank_bins: Integers, scores: Floats, coefficients: Floats) -> Floats:
        """The same for arrivals to come."""
        offset, basis = _terms(np.zeros(len(scores), np.intp), rank_bins, scores)
        return offset[:, None] + basis @ coefficients
