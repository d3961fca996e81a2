"""What one watch makes of the members of campaigns in a batch."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scalstream.text.near_copies import FEWEST_MEMBERS, Membership

_FIRST_ALERTS = 3
"""Of a campaign that has formed. They are like any other, and show that it has."""
_LABELLED = 2
"""Its n-th alert, or its n-th member without one, has a chance of at most this ÷ (n + 1)."""
_LEAD = 2.0
"""In log odds. A member that scores so far above all before it says something new."""

Alerting = Mapping[int, tuple[int, float]]
"""By campaign, how many members have reached a watch's threshold, and their best score."""


class KnownCampaigns(NamedTuple):
    """What a watch knows of the live campaigns."""

    alerting: Alerting
    mixed: tuple[int, ...] | None
    """Those whose members it treats as any other documents. None is all."""


class Members(NamedTuple):
    """The arrays have an entry for each arrival."""

    names: NDArray[np.uint64]
    formed: NDArray[np.bool_]
    """Its campaign had formed when it came."""
    is_later: NDArray[np.bool_]
    """Its alert would repeat the campaign's first ones."""
    highest_chances: NDArray[np.float64]
    alerting: Alerting
    """In this batch."""

    @classmethod
    def of(
        cls,
        found: Membership,
        known: KnownCampaigns,
        scores: NDArray[np.float32],
        alerted: NDArray[np.bool_],
    ) -> "Members":
        names = found.names
        if known.mixed is None:
            names = np.zeros_like(names)
        elif known.mixed:
            names = names * ~np.isin(names, np.array(known.mixed, np.uint64))
        formed = (names > 0) & (found.places >= FEWEST_MEMBERS)
        turns, alerting = (
            formed * (found.places - FEWEST_MEMBERS + 1),
            dict[int, tuple[int, float]](),
        )
        places = np.flatnonzero(formed & alerted)
        for at, name, score in zip(
            places.tolist(), names[places].tolist(), scores[places].tolist(), strict=True
        ):
            earlier, best = known.alerting.get(name, (0, score))
            here, best = alerting.get(name, (0, best))
            turns[at] = 1 if score > best + _LEAD else earlier + here + 1
            alerting[name] = here + 1, max(best, score)
        is_later = alerted & (turns > _FIRST_ALERTS)
        return cls(names, formed, is_later, _LABELLED / (turns + 1), alerting)


def added(before: Alerting, batch: Alerting) -> dict[int, tuple[int, float]]:
    totals = dict(before)
    for name, (count, score) in batch.items():
        earlier, best = totals.get(name, (0, score))
        totals[name] = earlier + count, max(best, score)
    return totals
