"""Where to put the alert threshold, so that the arrivals to come meet the target."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from scalstream.estimation.curve import Curve
from scalstream.estimation.posterior import Floats
from scalstream.sampling.ranks import RANK_BINS, RANK_EDGES, RANK_SHARES

_CONFIDENCE = 0.975
_MARGIN = 0.4
"""In standard deviations. The curve knows the past, and what drifts in scores lower."""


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


def aim(curve: Curve, coefficients: Floats, scores: Floats, goal: Goal) -> Outlook:
    """`scores` are those at the centres of the rank bins."""
    scores = scores.clip(max=scores[np.isfinite(scores)].max(initial=-20))
    chances = curve.prior.terms(np.arange(RANK_BINS), scores).chances(coefficients)
    from_top = (chances * RANK_SHARES[:, None])[::-1].cumsum(axis=0)
    ranks = RANK_EDGES[:-1][::-1]
    recalls = from_top / from_top[-1]
    expected = recalls.mean(axis=1)
    if goal.target == "f1":
        wanted = float(ranks[(from_top / (ranks[:, None] + from_top[-1])).mean(axis=1).argmax()])
    else:
        if goal.confident:
            aimed = np.quantile(recalls, 1 - _CONFIDENCE, axis=1)
        else:
            aimed = np.maximum.accumulate(expected - _MARGIN * recalls.std(axis=1))
        wanted = float(np.exp(np.interp(goal.target, aimed, np.log(ranks))))
    rank = min(wanted, goal.highest_rank)
    return Outlook(rank, float(np.interp(np.log(rank), np.log(ranks), expected)), wanted)
