"""Fits the priors of `scalstream/estimation/shapes.py` to windows, and scores priors on windows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve

from scalstream.estimation.campaigns import with_campaigns
from scalstream.estimation.curve import Curve
from scalstream.estimation.evidence import Evidence
from scalstream.estimation.figures import draw_relevant, figures_of
from scalstream.estimation.shapes import Shapes, Speed, Tail

FIGURES = ("prevalence", "recall", "precision")
START = Shapes(
    tails=(
        Tail(0.35, (-2.0, 1.0, 0.6, 1.0, 0.3, 1.0, -0.2), (1.0, 0.3, 0.5, 0.3, 0.5, 0.2, 0.3)),
        Tail(0.35, (-2.0, 0.7, 0.2, 0.7, 0.0, 1.0, -0.2), (1.0, 0.3, 0.4, 0.3, 0.4, 0.2, 0.3)),
        Tail(0.3, (-2.0, 0.4, 0.0, 0.5, 0.0, 0.6, 0.0), (1.2, 0.3, 0.3, 0.25, 0.25, 0.3, 0.3)),
    ),
    speeds=(Speed(0.6, 0.7), Speed(0.4, 2.0)),
)
"""A sharp, a fair and a weak ranker, and two speeds. Each fit starts here, and is drawn back."""
_START_WORTH = 0.1
"""Beside all the windows. It keeps a shape that no corpus shows."""
_TRUTH_WORTH = 0.7
_WIDENING = 1.1


class Window(NamedTuple):
    """What one estimate knew, and the truth."""

    evidence: Evidence
    relevant: np.ndarray
    """For each row of the evidence."""
    prevalence: float
    recall: float
    precision: float


def fit_shapes(corpora: Sequence[Sequence[Window]], rounds: int = 8) -> Shapes:
    """Expectation-maximisation on the truth of every document. Each corpus weighs the same."""
    shapes, windows = START, [window for corpus in corpora for window in corpus]
    worth = np.concatenate([np.full(len(c), 1 / len(c) / len(corpora)) for c in corpora])
    for _ in range(rounds):
        weights, means, squares = map(
            np.array, zip(*(_moments(w, shapes) for w in windows), strict=True)
        )
        weights = (worth[:, None] * weights).reshape(len(windows), len(shapes.tails), -1)
        means, squares = (
            each.reshape(*weights.shape, *each.shape[2:]) for each in (means, squares)
        )
        tails = [
            _refitted(start, weights[:, at], means[:, at], squares[:, at])
            for at, start in enumerate(START.tails)
        ]
        speeds = [
            Speed(_mixed(start.weight, weights[:, :, at].sum()), start.scale)
            for at, start in enumerate(START.speeds)
        ]
        shapes = Shapes(tuple(tails), tuple(speeds))
    widened = (
        Tail(t.weight, t.mean, _rounded(_WIDENING * np.array(t.sd)), t.correlations) for t in tails
    )
    return Shapes(tuple(widened), shapes.speeds)


def _moments(window: Window, shapes: Shapes) -> tuple[np.ndarray, list, list]:
    """Each shape's weight, and the trend's first two moments under it."""
    evidence, rows = window.evidence, window.evidence.documents
    texts = _TRUTH_WORTH * evidence.distinct
    curve = Curve.fit(evidence, texts * window.relevant / rows, texts, shapes)
    means, squares, terms = [], [], len(shapes.tails[0].mean)
    for fit in curve.fits:
        root, mean = fit.root[:terms], fit.coefficients(fit.posterior.mode[:, None])[:terms, 0]
        means.append(mean)
        spread = root @ cho_solve((fit.posterior.precision_root, True), root.T)
        squares.append(spread + np.outer(mean, mean))
    return curve.weights, means, squares


def _refitted(start: Tail, weights: np.ndarray, means: np.ndarray, squares: np.ndarray) -> Tail:
    own, origin = _START_WORTH * start.weight, np.array(start.mean)
    total = weights.sum() + own
    mean = (np.einsum("ws,wsi->i", weights, means) + own * origin) / total
    square = np.einsum("ws,wsij->ij", weights, squares)
    square += own * (start.covariance + np.outer(origin, origin))
    covariance = square / total - np.outer(mean, mean)
    sd = np.sqrt(covariance.diagonal())
    correlations = (covariance / np.outer(sd, sd))[np.tril_indices(len(sd), -1)]
    return Tail(_mixed(start.weight, weights.sum()), *map(_rounded, (mean, sd, correlations)))


def _mixed(start: float, found: float) -> float:
    return round(float(_START_WORTH * start + found) / (1 + _START_WORTH), 2)


def _rounded(values: np.ndarray) -> tuple[float, ...]:
    return tuple(values.round(2).tolist())


def score_shapes(windows: Sequence[Window], shapes: Shapes) -> dict[str, float]:
    """Coverage, mean error and median width. Those of prevalence are relative."""
    random, rows = np.random.default_rng(0), []
    for window in windows:
        evidence = window.evidence
        curve = Curve.fit(evidence, *evidence.labels, shapes)
        chances = with_campaigns(evidence, curve.chances(curve.draw(600, random)), random)
        figures = figures_of(evidence, draw_relevant(evidence, chances, random))
        rows.append(
            [_scored(getattr(figures, name), getattr(window, name), name) for name in FIGURES]
        )
    table = np.array(rows)
    return {
        f"{name} {measure}": float(summary(table[:, at, column]))
        for at, name in enumerate(FIGURES)
        for column, (measure, summary) in enumerate(
            [("coverage", np.mean), ("error", np.mean), ("width", np.median)]
        )
    }


def _scored(interval, truth: float, name: str) -> tuple[float, float, float]:
    if interval is None:
        return 0, 1, 1
    scale, holds = (
        truth if name == "prevalence" else 1,
        interval.low - 1e-9 <= truth <= interval.high + 1e-9,
    )
    return holds, (interval.value - truth) / scale, (interval.high - interval.low) / scale
