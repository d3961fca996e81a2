"""The chance that an arrival is relevant, as a smooth function of its score, rank and slice."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from scalstream.estimation.cells import unpack
from scalstream.estimation.evidence import Census
from scalstream.estimation.posterior import Floats, Likelihood, Posterior
from scalstream.estimation.prior import STEEP_CHANCE, Prior, Terms

_LABEL_WORTH = 0.75
"""Near-copies arrive together, so a label says less than an independent one would."""


@dataclass(frozen=True)
class Curve:
    prior: Prior
    terms: Terms
    """For the rows of the census."""
    usual: Posterior
    steep: Posterior
    steep_chance: float

    @classmethod
    def fit(cls, census: Census, relevant: Floats, labelled: Floats) -> "Curve":
        """The counts are those of each row's sample."""
        rank_bins, scores, _ = unpack(census.cells)
        prior, seen = Prior.of(census), labelled > 0
        terms = prior.terms(rank_bins, scores, census.ages)
        data = terms.basis[seen], _LABEL_WORTH * relevant[seen], _LABEL_WORTH * labelled[seen]
        usual = Posterior.fit(Likelihood(terms.offset[seen], *data))
        steep = Posterior.fit(Likelihood((terms.offset + terms.steeper)[seen], *data))
        odds = np.log([1 - STEEP_CHANCE, STEEP_CHANCE]) + np.array([usual.support, steep.support])
        return cls(prior, terms, usual, steep, float(softmax(odds)[1]))

    @property
    def likeliest(self) -> Floats:
        """The chance for each row of the census."""
        is_steep = self.steep_chance > 0.5
        mode = np.append((self.steep if is_steep else self.usual).mode, is_steep)
        return self.terms.chances(mode[:, None])[:, 0]

    def draw(self, count: int, random: np.random.Generator) -> Floats:
        """Coefficients for `Terms.chances`, one draw a column."""
        steep = round(count * self.steep_chance)
        sorts = (self.usual, count - steep, 0), (self.steep, steep, 1)
        return np.hstack(
            [
                np.vstack([posterior.draw(draws, random), np.full(draws, is_steep)])
                for posterior, draws, is_steep in sorts
                if draws
            ]
        )
