"""A campaign's members are mostly all relevant or none, whatever the curve says of their cells."""

import numpy as np
from scipy.sparse import csr_array

from scalstream.estimation.evidence import Evidence
from scalstream.estimation.posterior import Floats

_CURVE_WORTH = 0.5
"""In verdicts on the campaign's own members."""


def with_campaigns(evidence: Evidence, chances: Floats, random: np.random.Generator) -> Floats:
    """The curve's draws for each row, with a share for each campaign's alerts, and for its rest."""
    rows = np.flatnonzero(evidence.campaigns)
    if not len(rows):
        return chances
    groups = 2 * evidence.campaigns + evidence.alerted
    names, campaign = np.unique(groups[rows], return_inverse=True)
    members = csr_array((evidence.documents[rows], (campaign, np.arange(len(rows)))))
    expected = (members @ chances[rows] / members.sum(axis=1)[:, None]).clip(1e-9, 1 - 1e-9)

    seen = evidence.sightings
    inside = (evidence.campaigns[seen.rows] > 0) & ~np.isnan(evidence.verdicts[seen.texts])
    pairs = np.searchsorted(names, groups[seen.rows[inside]]), seen.texts[inside]
    its_campaign, text = np.unique(pairs, axis=1)
    relevant = np.bincount(its_campaign, evidence.verdicts[text], len(names))[:, None]
    others = np.bincount(its_campaign, minlength=len(names))[:, None] - relevant
    shares = random.beta(_CURVE_WORTH * expected + relevant, _CURVE_WORTH * (1 - expected) + others)
    chances = chances.copy()
    chances[rows] = shares[campaign]
    return chances
