"""Whether relevant documents have lately become much more common."""

import numpy as np

from scalstream.estimation.evidence import Census
from scalstream.estimation.posterior import Floats, interval_of
from scalstream.messages import Interval

_RECENT_SLICES = 2
_FEWEST_EARLIER = 3
FACTOR = 2.0
"""A surge is at least so many times the earlier prevalence, with 97.5% confidence."""


def recent_rise(census: Census, chances: Floats) -> Interval | None:
    """Prevalence in the newest slices, over that in the others. None while those are few."""
    recent = census.ages < _RECENT_SLICES
    if not recent.any() or len(np.unique(census.ages[~recent])) < _FEWEST_EARLIER:
        return None
    now, before = (
        census.documents[rows] @ chances[rows] / census.documents[rows].sum()
        for rows in (recent, ~recent)
    )
    return interval_of(now / before.clip(1e-9))
