"""A campaign's members are mostly all relevant or none, whatever the curve says of their cells."""

import numpy as np

from scalstream.estimation.evidence import Evidence
from scalstream.estimation.posterior import Floats

_CURVE_WORTH = 0.5
"""In verdicts on the campaign's own members."""


def with_campaigns(evidence: Evidence, chances: Floats, random: np.random.Generator) -> Floats:
    """The curve's draws for each row, with one share drawn for all the rows of each campaign."""
    rows = np.flatnonzero(evidence.campaigns)
    if not len(rows):
        return chances
    names, campaign = np.unique(evidence.campaigns[rows], return_inverse=True)
    members = (campaign == np.arange(len(names))[:, None]) * evidence.documents[rows]
    expected = (members @ chances[rows] / members.sum(axis=1, keepdims=True)).clip(1e-9, 1 - 1e-9)

    seen = evidence.sightings
    inside = (evidence.campaigns[seen.rows] > 0) & ~np.isnan(evidence.verdicts[seen.texts])
    pairs = np.searchsorted(names, evidence.campaigns[seen.rows[inside]]), seen.texts[inside]
    its_campaign, text = np.unique(pairs, axis=1)
    relevant = np.bincount(its_campaign, evidence.verdicts[text], len(names))[:, None]
    others = np.bincount(its_campaign, minlength=len(names))[:, None] - relevant
    shares = random.beta(_CURVE_WORTH * expected + relevant, _CURVE_WORTH * (1 - expected) + others)
    chances = chances.copy()
    chances[rows] = shares[campaign]
    return chances
