"""Bayesian logistic regression on binned labels, the core of every curve that we fit.

The model is `logit p = offset + basis @ z` with standard normal `z`, so a prior is stated by
scaling the basis. A Gaussian process is a block of columns from `process_basis`.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.special import expit

from scalstream.messages import Interval

Floats = NDArray[np.float64]

_PROPOSALS_PER_DRAW = 3
_DRAWS_AT_ONCE = 100
"""All of a large audit's would take 100 MB to weigh."""


def process_basis(covariance: Floats, kept_variance: float = 0.995) -> Floats:
    """The few columns `B` for which `B @ B.T` is nearly `covariance`."""
    variances, directions = np.linalg.eigh(covariance)
    variances, directions = variances[::-1].clip(0), directions[:, ::-1]
    count = int(np.searchsorted(variances.cumsum(), kept_variance * variances.sum())) + 1
    basis: Floats = directions[:, :count] * np.sqrt(variances[:count])
    return basis


@dataclass(frozen=True)
class Likelihood:
    """One row for each bin. Counts may be fractional, as effective sample sizes are."""

    offset: Floats
    basis: Floats
    relevant: Floats
    labelled: Floats

    @property
    def width(self) -> int:
        return int(self.basis.shape[1])

    def logits(self, coefficients: NDArray[np.floating]) -> NDArray[np.floating]:
        """For each column of `coefficients`."""
        kind = coefficients.dtype  # single precision is enough to weigh draws, and twice as fast
        return np.asarray(
            self.offset[:, None].astype(kind) + self.basis.astype(kind) @ coefficients
        )

    def linearised(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """The logits at one point, and their slopes on each coefficient."""
        return self.offset + self.basis @ coefficients, self.basis

    def log_posterior(self, coefficients: NDArray[np.floating]) -> Floats:
        """Unnormalised, for each column of `coefficients`."""
        logits = self.logits(coefficients)
        softplus = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
        fit = self.relevant @ logits - self.labelled @ softplus
        density: Floats = fit - 0.5 * (coefficients**2).sum(axis=0)
        return density


@dataclass(frozen=True)
class Posterior:
    likelihood: Likelihood
    mode: Floats
    precision_root: Floats
    """The lower Cholesky factor of the curvature at the mode."""

    @classmethod
    def fit(cls, likelihood: Likelihood, start: Floats | None = None) -> "Posterior":
        """Laplace's approximation, by Newton's method with step halving."""
        mode = np.zeros(likelihood.width) if start is None else start
        height = likelihood.log_posterior(mode[:, None])[0]
        for _ in range(100):
            logits, basis = likelihood.linearised(mode)
            chance = expit(logits)
            gradient = basis.T @ (likelihood.relevant - likelihood.labelled * chance) - mode
            scaled = basis * np.sqrt(likelihood.labelled * chance * (1 - chance))[:, None]
            root = cholesky(scaled.T @ scaled + np.eye(len(mode)), lower=True, check_finite=False)
            step = cho_solve((root, True), gradient, check_finite=False)
            if gradient @ step < 1e-4:
                break
            while (reached := likelihood.log_posterior((mode + step)[:, None])[0]) < height - 1e-9:
                step = step / 2
            mode, height = mode + step, reached
        return cls(likelihood, mode, root)

    @property
    def log_evidence(self) -> float:
        """How well the prior explains the labels: the log of their marginal likelihood."""
        height = self.likelihood.log_posterior(self.mode[:, None])[0]
        return float(height - np.log(self.precision_root.diagonal()).sum())

    def draw(self, count: int, random: np.random.Generator) -> Floats:
        """Coefficients, one draw a column.

        Where no relevant label was found the posterior is skewed, and the normal approximation
        alone would invent documents there. Importance resampling corrects that.
        """
        noise = random.standard_normal((len(self.mode), _PROPOSALS_PER_DRAW * count))
        spread = solve_triangular(self.precision_root.T, noise, check_finite=False)
        proposals: Floats = self.mode[:, None] + spread
        parts = np.array_split(proposals.astype(np.float32), count // _DRAWS_AT_ONCE + 1, axis=1)
        heights = np.concatenate([self.likelihood.log_posterior(part) for part in parts])
        log_weights = heights + 0.5 * (noise**2).sum(axis=0)
        weights = np.exp(log_weights - log_weights.max())
        # Truncation (Ionides 2008) stops one proposal from taking all the weight.
        weights = np.minimum(weights, weights.mean() * np.sqrt(len(weights)))
        steps = (random.random() + np.arange(count)) / count * weights.sum()
        return proposals[:, np.searchsorted(weights.cumsum(), steps).clip(max=len(weights) - 1)]


def interval_of(draws: Floats) -> Interval:
    """The median and the central 95%, widened to values that were drawn."""
    return Interval(
        value=float(np.median(draws)),
        low=float(np.quantile(draws, 0.025, method="lower")),
        high=float(np.quantile(draws, 0.975, method="higher")),
    )
