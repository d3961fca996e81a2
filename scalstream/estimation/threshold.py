"""Where to put the alert threshold, so that the arrivals to come meet the target."""

from typing import Literal

import numpy as np
from scipy.special import expit

from scalstream.estimation.curve import Curve
from scalstream.estimation.posterior import Floats
from scalstream.sampling.ranks import RANK_BINS, RANK_CENTRES, RANK_EDGES, RANK_SHARES, RankTable

_CONFIDENCE = 0.975


def threshold_rank(
    curve: Curve,
    coefficients: Floats,
    table: RankTable,
    target: float | Literal["f1"],
    confident: bool,
) -> float:
    """The share of the stream to alert on."""
    scores = table.score_at(RANK_CENTRES)
    scores = scores.clip(max=scores[np.isfinite(scores)].max(initial=-20))
    chances = expit(curve.logits_now(np.arange(RANK_BINS), scores, coefficients))
    from_top = (chances * RANK_SHARES[:, None])[::-1].cumsum(axis=0)
    ranks = RANK_EDGES[:-1][::-1]
    if target == "f1":
        return float(ranks[(from_top / (ranks[:, None] + from_top[-1])).mean(axis=1).argmax()])
    recalls = from_top / from_top[-1]
    aimed = np.quantile(recalls, 1 - _CONFIDENCE, axis=1) if confident else recalls.mean(axis=1)
    return float(np.exp(np.interp(target, aimed, np.log(ranks))))
