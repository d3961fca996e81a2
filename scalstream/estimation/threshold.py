"""What to expect of the arrivals to come, and so where to put the alert threshold."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from scipy.special import expit, logit

from scalstream.estimation.calibration import chances_lately
from scalstream.estimation.cells import unpack
from scalstream.estimation.curve import Curve
from scalstream.estimation.evidence import Census, RowDraws
from scalstream.estimation.posterior import Floats
from scalstream.sampling.ranks import RANK_BINS, RANK_CENTRES, RANK_EDGES, RANK_SHARES

RANKS: Floats = RANK_EDGES[:-1][::-1]
"""The shares of the stream that could alert, from the smallest."""

_LEAST_LIFT = 3
_CONFIDENCE = 0.975
_MARGIN = 0.15
"""In standard deviations. The curve knows the past, and what drifts in scores lower."""
_MARGINS = _MARGIN * (1 - 4 * RANKS).clip(-1.5)
"""It is gone by a quarter of the stream, and then turns. Weak rankers overshoot without that."""
_CLUMPING = 2
"""Similar texts arrive together, which widens the variance of a count by about this factor."""
_PAST_WEIGHT = 0.05
"""Beside the present. Once an event is over, its scores are the best guide to the next one's."""


@dataclass(frozen=True)
class Goal:
    target: float | Literal["f1"]
    confident: bool
    highest_rank: float = 1.0
    """The share of the stream that an alert cap allows."""


@dataclass(frozen=True)
class Outlook:
    rank: float
    """The share of the stream to alert on."""
    recall: float
    """Expected at that rank."""
    rank_for_target: float
    """Larger than `rank` if a cap is in the way."""
    log_odds: list[float] = field(default_factory=list)
    """Of relevance, at the centre of each rank bin."""
    window_log_odds: list[float] = field(default_factory=list)
    """The same over the whole window, with its quiet days and its bursts."""

    @property
    def is_near_chance(self) -> bool:
        """The best eighth of the stream holds under three eighths of what is relevant."""
        if not self.log_odds:
            return False
        relevant = expit(self.log_odds) * RANK_SHARES
        return bool(relevant[RANK_CENTRES < 0.125].sum() < 0.125 * _LEAST_LIFT * relevant.sum())


@dataclass(frozen=True)
class Expectation:
    """The relevant documents to come."""

    from_top: Floats
    """Their share of the stream within each of `RANKS`, with a column for each draw."""
    chances: Floats
    """By rank bin, as in the latest slices."""
    window_chances: Floats
    """The same for the arrivals of the whole window, put in order of their chances."""

    @classmethod
    def of(
        cls, census: Census, curve: Curve, coefficients: Floats, draws: RowDraws, scores: Floats
    ) -> "Expectation":
        """`draws` are for the census. `scores` are those at the rank bins' centres."""
        rows = np.flatnonzero((census.campaigns == 0) | census.campaigns.all())
        past = draws.shared[draws.of_row[rows]]
        census = Census(census.ages[rows], census.cells[rows], census.distinct[rows])
        scores = scores.clip(max=scores[np.isfinite(scores)].max(initial=-20))
        chances = curve.prior.terms(np.arange(RANK_BINS), scores).chances(coefficients)
        texts, past_scores = census.distinct, unpack(census.cells)[1]
        shares = texts / max(texts.sum(), 1)
        today = np.interp(past_scores, scores, np.arange(RANK_BINS)).round()
        by_rank = ((today == np.arange(RANK_BINS)[:, None]) * shares) @ past
        relevant = (chances * RANK_SHARES[:, None] + _PAST_WEIGHT * by_rank) / (1 + _PAST_WEIGHT)
        means = past.mean(axis=1)
        order = np.argsort(-means)
        reached = shares[order].cumsum() - shares[order] / 2
        lately = chances_lately(census, curve.prior, coefficients, past, chances)
        return cls(
            relevant[::-1].cumsum(axis=0), lately, np.interp(RANK_CENTRES, reached, means[order])
        )

    @property
    def recalls(self) -> Floats:
        """At each of `RANKS`."""
        recalls: Floats = self.from_top / self.from_top[-1]
        return recalls

    def aim(self, goal: Goal, ranked: float = math.inf) -> Outlook:
        """`ranked` is the number of documents from which a rank's score will be read."""
        recalls, from_top = self.recalls, self.from_top
        expected = recalls.mean(axis=1)
        if goal.target == "f1":
            wanted = float(
                RANKS[(from_top / (RANKS[:, None] + from_top[-1])).mean(axis=1).argmax()]
            )
        else:
            if goal.confident:
                aimed = np.quantile(recalls, 1 - _CONFIDENCE, axis=1)
            else:
                aimed = _blurred(expected, ranked) - _MARGINS * recalls.std(axis=1)
                aimed = np.maximum.accumulate(aimed)
            wanted = float(np.exp(np.interp(goal.target, aimed, np.log(RANKS))))
        rank = min(wanted, goal.highest_rank)
        recall = float(np.interp(np.log(rank), np.log(RANKS), expected))
        odds = _rising_log_odds(self.chances), _rising_log_odds(self.window_chances)
        return Outlook(rank, recall, wanted, *odds)


def _blurred(recalls: Floats, ranked: float) -> Floats:
    """The mean over the ranks that the threshold may really have, if few documents lie above it."""
    spread = np.sqrt(3 * _CLUMPING * (1 - RANKS) / (RANKS * max(ranked, 1))).clip(max=1)
    places = np.log(RANKS)
    lower, higher = (np.interp(places + by, places, recalls) for by in (-spread, spread))
    blurred: Floats = (lower + 4 * recalls + higher) / 6  # Gauss-Hermite's three points
    return blurred


def _rising_log_odds(chances: Floats) -> list[float]:
    """Strictly, so that a higher score is always the likelier."""
    odds = logit(chances.clip(1e-9, 1 - 1e-4))
    rising = (np.maximum.accumulate(odds) + np.minimum.accumulate(odds[::-1])[::-1]) / 2
    return list((rising + 0.002 * np.arange(len(odds))).round(3).tolist())
