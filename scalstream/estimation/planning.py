"""What to expect of a watch that does not exist yet, by rehearsing it on three sorts of topic."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from scalstream.estimation.cells import cells_of
from scalstream.estimation.evidence import Census
from scalstream.estimation.figures import Figures
from scalstream.estimation.forecast import expected_curve, rehearse
from scalstream.estimation.posterior import Floats
from scalstream.estimation.threshold import Expectation, Goal
from scalstream.messages import HighPriority
from scalstream.sampling.ranks import RANK_BINS, RANK_CENTRES, RANK_EDGES, RANK_SHARES
from scalstream.sampling.window import SLICES

_DRAWS = 400
_HEIGHTS = (-14, -5, -3, -2, -1, 0, 1, 3)
"""log(prevalence / rank)."""
# The score and the chance of relevance at each height, after replays of 44 public topics.
_SORTS = {
    "easy": (
        (-7.5, -5.9, -5.3, -4.7, -4.1, -1.9, 3.0, 5.0),
        (1e-11, 1e-6, 3e-5, 2e-4, 0.002, 0.23, 0.97, 0.999),
    ),
    "typical": (
        (-7.5, -5.7, -4.9, -4.3, -3.3, -0.6, 3.5, 5.0),
        (1e-9, 5e-5, 7e-4, 0.003, 0.024, 0.27, 0.82, 0.95),
    ),
    "hard": (
        (-7.5, -5.0, -4.0, -3.3, -2.4, -1.0, 0.8, 3.0),
        (1e-8, 7e-4, 0.006, 0.018, 0.07, 0.2, 0.42, 0.7),
    ),
}


@dataclass(frozen=True)
class Prospect:
    figures: Figures
    alert_share: float
    high: HighPriority | None = None


def prospects(
    documents: float, prevalence: float, label_share: float, goal: Goal, high_share: float = 0
) -> dict[str, Prospect]:
    """For an easy, a typical and a hard topic, in a window of so many documents."""
    heights = np.log(prevalence / RANK_CENTRES)
    return {
        sort: _prospect(
            documents,
            np.interp(heights, _HEIGHTS, scores),
            _adding_up_to(prevalence, np.interp(heights, _HEIGHTS, logit(chances))),
            label_share,
            goal,
            high_share,
        )
        for sort, (scores, chances) in _SORTS.items()
    }


def _adding_up_to(prevalence: float, logits: Floats) -> Floats:
    shift = brentq(lambda shift: expit(logits + shift) @ RANK_SHARES - prevalence, -50, 50)
    chances: Floats = expit(logits + shift)
    return chances


def _prospect(
    documents: float,
    scores: Floats,
    chances: Floats,
    label_share: float,
    goal: Goal,
    high_share: float,
) -> Prospect:
    random = np.random.default_rng(0)
    # Each slice's rank bin has two rows, so that a threshold can fall inside a bin.
    places, alerted = np.divmod(np.arange(2 * SLICES * RANK_BINS), 2)
    ages, rank_bins = np.divmod(places, RANK_BINS)
    cells = cells_of(rank_bins, scores[rank_bins].astype(np.float32), alerted == 1)

    def census(alert_share: float) -> Census:
        above = (alert_share - (RANK_EDGES[:-1] - RANK_SHARES)).clip(0, RANK_SHARES)[rank_bins]
        shares = np.where(alerted, above, RANK_SHARES[rank_bins] - above)
        return Census(ages, cells, documents / SLICES * shares)

    curve, _ = expected_curve(census(0), chances[rank_bins], label_share)
    coefficients = curve.draw(_DRAWS, random)
    past = curve.chances(coefficients)
    alert_share = Expectation.of(census(0), curve, coefficients, past, scores).aim(goal).rank
    figures = rehearse(census(alert_share), chances[rank_bins], label_share, random)
    if not high_share:
        return Prospect(figures, alert_share)
    best = census(min(high_share, alert_share))
    own = rehearse(best, chances[rank_bins], label_share, random)
    alerts = round(best.documents[best.alerted].sum())
    high = HighPriority(alerts=alerts, recall=own.recall, precision=own.precision)
    return Prospect(figures, alert_share, high)
