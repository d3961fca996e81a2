"""A campaign's members are mostly all relevant or none, whatever the curve says of their cells."""

import numpy as np
from scipy.sparse import csr_array

from scalstream.estimation.evidence import Evidence, RowDraws

_CURVE_WORTH = 0.5
"""In verdicts on the campaign's own members."""


def with_campaigns(evidence: Evidence, chances: RowDraws, random: np.random.Generator) -> RowDraws:
    """The curve's draws for each row, with a share for each campaign's alerts, and for its rest."""
    rows = np.flatnonzero(evidence.campaigns)
    if not len(rows):
        return chances
    groups = 2 * evidence.campaigns + evidence.alerted
    names, campaign = np.unique(groups[rows], return_inverse=True)
    shape = len(names), len(chances.shared)
    members = csr_array((evidence.documents[rows], (campaign, chances.of_row[rows])), shape)
    expected = (members @ chances.shared / members.sum(axis=1)[:, None]).clip(1e-9, 1 - 1e-9)

    seen = evidence.sightings
    inside = (evidence.campaigns[seen.rows] > 0) & ~np.isnan(evidence.verdicts[seen.texts])
    pairs = np.searchsorted(names, groups[seen.rows[inside]]), seen.texts[inside]
    its_campaign, text = np.unique(pairs, axis=1)
    relevant = np.bincount(its_campaign, evidence.verdicts[text], len(names))[:, None]
    others = np.bincount(its_campaign, minlength=len(names))[:, None] - relevant
    # A beta draw is one gamma's part of two, and they are several times as fast at such shapes.
    for_it, against = (
        random.standard_gamma(counts.astype(np.float32), dtype=np.float32)
        for counts in (_CURVE_WORTH * expected + relevant, _CURVE_WORTH * (1 - expected) + others)
    )
    shares = for_it / (for_it + against).clip(np.finfo(np.float32).tiny)

    pools, pool = np.unique(2 * campaign + evidence.high[rows], return_inverse=True)
    of_row = chances.of_row.copy()
    of_row[rows] = len(chances.shared) + pool
    return RowDraws(np.vstack([chances.shared, shares[pools // 2]]), of_row)
