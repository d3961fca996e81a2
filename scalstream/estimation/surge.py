"""Whether relevant documents have lately become much more common."""

import numpy as np
from numpy.typing import NDArray

from scalstream.estimation.evidence import Evidence, RowDraws
from scalstream.estimation.posterior import interval_of
from scalstream.messages import Interval

_RECENT_SLICES = 2
_FEWEST_EARLIER = 3
_FEWEST_FOUND = 5
FACTOR = 2.0
"""A surge is at least so many times the earlier prevalence, with 97.5% confidence."""


def recent_rise(evidence: Evidence, chances: RowDraws) -> Interval | None:
    """Prevalence in the newest slices, over that in the others. None while those are few."""
    recent, documents = evidence.ages < _RECENT_SLICES, evidence.documents
    if not recent.any() or len(np.unique(evidence.ages[~recent])) < _FEWEST_EARLIER:
        return None
    now, before = (
        chances.pooled(documents * at) @ chances.shared / documents[at].sum()
        for at in (recent, ~recent)
    )
    return interval_of(now / before.clip(1e-9))


def verdicts_show_a_rise(evidence: Evidence) -> bool:
    """Scores also rise as a model learns, so the curve alone may see a surge that is not there."""
    seen, recent = evidence.sightings, evidence.ages < _RECENT_SLICES
    found = seen.drawn & (evidence.verdicts[seen.texts] > 0.5)
    stood_for = evidence.by_row(
        seen.rows, found * (seen.copies + 1 / evidence.chances[seen.texts] - 1)
    )

    def prevalence(rows: NDArray[np.bool_]) -> float:
        return float(stood_for[rows].sum() / max(evidence.documents[rows].sum(), 1))

    enough = (found & recent[seen.rows]).sum() >= _FEWEST_FOUND
    return bool(enough and prevalence(recent) >= FACTOR * prevalence(~recent))
