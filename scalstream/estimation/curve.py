"""The chance that an arrival is relevant, as a smooth function of its score, rank and slice."""

from dataclasses import dataclass

from scalstream.estimation.cells import unpack
from scalstream.estimation.evidence import Census
from scalstream.estimation.posterior import Floats, Likelihood, Posterior
from scalstream.estimation.prior import Prior, Terms

_LABEL_WORTH = 0.75
"""Near-copies arrive together, so a label says less than an independent one would."""


@dataclass(frozen=True)
class Curve:
    prior: Prior
    terms: Terms
    """For the rows of the census."""
    posterior: Posterior

    @classmethod
    def fit(cls, census: Census, relevant: Floats, labelled: Floats) -> "Curve":
        """The counts are those of each row's sample."""
        rank_bins, scores, _ = unpack(census.cells)
        prior, seen = Prior.of(census), labelled > 0
        terms = prior.terms(rank_bins, scores, census.ages)
        counts = _LABEL_WORTH * relevant[seen], _LABEL_WORTH * labelled[seen]
        likelihood = Likelihood(terms.offset[seen], terms.basis[seen], *counts)
        return cls(prior, terms, Posterior.fit(likelihood))

    @property
    def likeliest(self) -> Floats:
        """The chance for each row of the census."""
        return self.terms.chances(self.posterior.mode[:, None])[:, 0]
