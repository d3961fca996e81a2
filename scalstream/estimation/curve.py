"""The chance that an arrival is relevant, as a smooth function of its score, rank and slice."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import softmax

from scalstream.estimation.cells import unpack
from scalstream.estimation.evidence import Census
from scalstream.estimation.posterior import Floats, Likelihood, Posterior
from scalstream.estimation.prior import Prior, Terms, mean_and_root
from scalstream.estimation.shapes import SHAPES, Shapes

LABEL_WORTH = 0.75
"""Similar texts arrive together, so a label says less than an independent one would."""
_ONSET_DISCOUNT = 1.5


@dataclass(frozen=True)
class ShapeFit:
    """The posterior under one tail and one speed, where coefficients = mean + root @ z."""

    mean: Floats
    root: Floats
    posterior: Posterior

    def coefficients(self, z: Floats) -> Floats:
        return self.mean[:, None] + self.root @ z


@dataclass(frozen=True)
class Curve:
    """A fit for each shape, weighted by how well that shape explains the labels."""

    prior: Prior
    terms: Terms
    """For the rows of the census."""
    fits: list[ShapeFit]
    weights: Floats

    @classmethod
    def fit(
        cls, census: Census, relevant: Floats, labelled: Floats, shapes: Shapes = SHAPES
    ) -> "Curve":
        """The counts are those of each row's sample."""
        rank_bins, scores, _ = unpack(census.cells)
        prior, seen = Prior.of(census), labelled > 0
        terms = prior.terms(rank_bins, scores, census.ages)
        # At an onset the stream changes within the slice, so that its labels say less still.
        worth = LABEL_WORTH / (1 + _ONSET_DISCOUNT * prior.onsets[census.ages[seen]])
        counts = worth * relevant[seen], worth * labelled[seen]
        offset, basis = terms.offset[seen], terms.basis[seen]
        fits: list[ShapeFit] = []
        log_weights = []
        for tail, speed in product(shapes.tails, shapes.speeds):
            mean, root = mean_and_root(tail, speed, basis.shape[1])
            start = None
            if fits:  # the last fit's curve is nearly this one's
                last = fits[-1].coefficients(fits[-1].posterior.mode[:, None])[:, 0]
                start = np.asarray(np.linalg.solve(root, last - mean), np.float64)
            posterior = Posterior.fit(
                Likelihood(offset + basis @ mean, basis @ root, *counts), start
            )
            fits.append(ShapeFit(mean, root, posterior))
            log_weights.append(np.log(tail.weight * speed.weight) + posterior.log_evidence)
        return cls(prior, terms, fits, softmax(log_weights))

    def draw(self, count: int, random: np.random.Generator) -> Floats:
        """Coefficients, one draw a column."""
        counts = np.diff((count * np.append(0, self.weights.cumsum())).round().astype(int)).tolist()
        drawn = zip(self.fits, counts, strict=True)
        return np.hstack([f.coefficients(f.posterior.draw(n, random)) for f, n in drawn if n])

    @property
    def likeliest(self) -> Floats:
        """The chance for each row of the census."""
        modes = np.hstack([fit.coefficients(fit.posterior.mode[:, None]) for fit in self.fits])
        return self.terms.chances(modes) @ self.weights
