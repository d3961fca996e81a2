"""The chance that an arrival is relevant, as a smooth function of its score, rank and slice."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
from scipy.special import softmax

from scalstream.estimation.cells import Integers, unpack
from scalstream.estimation.evidence import Census, Evidence, Outcome, RowDraws
from scalstream.estimation.machine_errors import ErrorTerms, JointLikelihood, Observations
from scalstream.estimation.posterior import Floats, Likelihood, Posterior
from scalstream.estimation.prior import Prior, Terms, mean_and_root
from scalstream.estimation.shapes import SHAPES, Shapes
from scalstream.sampling.sampled import IN_A_CAMPAIGN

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
        return self.mean[:, None] + self.root @ z[: len(self.mean)]


@dataclass(frozen=True)
class Curve:
    """A fit for each shape, weighted by how well that shape explains the labels."""

    prior: Prior
    terms: Terms
    of_row: Integers
    """Each row of the census has its terms here. Those that differ only by campaign share them."""
    fits: list[ShapeFit]
    weights: Floats
    errors: ErrorTerms | None = None
    """A machine judge's, for the same rows. In each fit their coefficients follow the curve's."""

    @classmethod
    def fit(
        cls, census: Census, relevant: Floats, labelled: Floats, shapes: Shapes = SHAPES
    ) -> "Curve":
        """The counts are those of each row's sample."""
        prior, terms, of_row, worth = _before_labels(census)
        seen = labelled > 0
        likelihood = partial(
            Likelihood, relevant=(worth * relevant)[seen], labelled=(worth * labelled)[seen]
        )
        return cls(prior, terms, of_row, *_fits(terms.at(of_row[seen]), likelihood, shapes))

    @classmethod
    def of(cls, evidence: Evidence) -> "Curve":
        """With any verdicts of a machine, its errors are fitted at the same time."""
        if evidence.machine is None:
            return cls.fit(evidence, *evidence.labels)
        prior, terms, of_row, worth = _before_labels(evidence)
        declines = bool(evidence.machine.counts[Outcome.DECLINED].any())
        errors = ErrorTerms.of(prior, unpack(evidence.cells)[0], evidence.ages, declines)
        rows, successes, trials = Observations.of(evidence, worth)
        likelihood = partial(
            JointLikelihood, relevant=successes, labelled=trials, errors=errors, rows=rows
        )
        return cls(prior, terms, of_row, *_fits(terms.at(of_row), likelihood, SHAPES), errors)

    def draw(self, count: int, random: np.random.Generator) -> Floats:
        """Coefficients, one draw a column."""
        return self.draw_with_errors(count, random)[0]

    def draw_with_errors(self, count: int, random: np.random.Generator) -> tuple[Floats, Floats]:
        """The same, and those of the machine's errors."""
        counts = np.diff((count * np.append(0, self.weights.cumsum())).round().astype(int)).tolist()
        drawn = [
            (f, f.posterior.draw(n, random)) for f, n in zip(self.fits, counts, strict=True) if n
        ]
        of_errors = np.hstack([z[len(fit.mean) :] for fit, z in drawn])
        return np.hstack([fit.coefficients(z) for fit, z in drawn]), of_errors

    def chances(self, coefficients: Floats) -> RowDraws:
        return RowDraws(self.terms.chances(coefficients), self.of_row)

    @property
    def likeliest(self) -> Floats:
        """The chance for each row of the census."""
        modes = np.hstack([fit.coefficients(fit.posterior.mode[:, None]) for fit in self.fits])
        chances: Floats = self.terms.chances(modes) @ self.weights
        return chances[self.of_row]


def _before_labels(census: Census) -> tuple[Prior, Terms, Integers, Floats]:
    """The prior, its terms with each row's place among them, and what a label counts for there."""
    kinds = census.ages * IN_A_CAMPAIGN + census.cells % IN_A_CAMPAIGN
    _, rows, of_row = np.unique(kinds, return_index=True, return_inverse=True)
    (rank_bins, scores, _), prior = unpack(census.cells[rows]), Prior.of(census)
    # At an onset the stream changes within the slice, so that its labels say less still.
    worth = LABEL_WORTH / (1 + _ONSET_DISCOUNT * prior.onsets[census.ages])
    return prior, prior.terms(rank_bins, scores, census.ages[rows]), of_row, worth


def _fits(
    terms: Terms, likelihood: Callable[[Floats, Floats], Likelihood], shapes: Shapes
) -> tuple[list[ShapeFit], Floats]:
    """One for each shape, and their weights. `likelihood` takes an offset and a basis."""
    fits: list[ShapeFit] = []
    log_weights = []
    for tail, speed in product(shapes.tails, shapes.speeds):
        mean, root = mean_and_root(tail, speed, terms.basis.shape[1])
        start = None
        if fits:  # the last fit's curve is nearly this one's
            start = fits[-1].posterior.mode.copy()
            last = fits[-1].coefficients(start[:, None])[:, 0]
            start[: len(mean)] = np.linalg.solve(root, last - mean)
        shaped = likelihood(terms.offset + terms.basis @ mean, terms.basis @ root)
        fits.append(ShapeFit(mean, root, Posterior.fit(shaped, start)))
        log_weights.append(np.log(tail.weight * speed.weight) + fits[-1].posterior.log_evidence)
    return fits, softmax(log_weights)
