"""All that screening needs, as an immutable snapshot."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scalstream.engine.screening.members import KnownCampaigns
from scalstream.engine.screening.segments import Breakdown
from scalstream.estimation.calibration import Calibration
from scalstream.learning.online import OnlineModel
from scalstream.learning.ranker import Ranker
from scalstream.sampling.inclusion import Inclusion
from scalstream.text.near_copies import Campaign


@dataclass(frozen=True)
class KnownTexts:
    """The texts that people were asked about."""

    fingerprints: NDArray[np.uint64]
    """Sorted."""
    verdicts: NDArray[np.int8]
    """1 for relevant, -1 for not relevant and 0 without a verdict."""

    @classmethod
    def none(cls) -> "KnownTexts":
        return cls(np.zeros(0, np.uint64), np.zeros(0, np.int8))

    def look_up(self, texts: NDArray[np.uint64]) -> tuple[NDArray[np.bool_], NDArray[np.int8]]:
        """Whether each is known, and its verdict."""
        if not len(self.fingerprints):
            return np.zeros(len(texts), bool), np.zeros(len(texts), np.int8)
        places = np.searchsorted(self.fingerprints, texts).clip(max=len(self.fingerprints) - 1)
        known = self.fingerprints[places] == texts
        return known, self.verdicts[places] * known

    def changed(self, verdicts: dict[int, int | None]) -> "KnownTexts":
        """None forgets a text."""
        touched = np.array(sorted(verdicts), np.uint64)
        stale = np.searchsorted(self.fingerprints, touched[self.look_up(touched)[0]])
        fingerprints, kept = np.delete(self.fingerprints, stale), np.delete(self.verdicts, stale)
        fresh = {text: v for text, v in sorted(verdicts.items()) if v is not None}
        added = np.fromiter(fresh, np.uint64, len(fresh))
        places = np.searchsorted(fingerprints, added)
        return KnownTexts(
            np.insert(fingerprints, places, added), np.insert(kept, places, list(fresh.values()))
        )


class Priority(NamedTuple):
    """Which of a batch's alerts are high, and how many may be of a campaign's later members."""

    threshold: float = -math.inf
    high_allowed: int | None = None
    later_members_allowed: int | None = None
    high_per_day: int = 0
    """At this rate `high_allowed` grows while the policy ages."""


@dataclass(frozen=True)
class WatchPolicy:
    """How one watch scores, alerts and draws."""

    number: int
    model: OnlineModel
    edge_scores: NDArray[np.float64]
    """Where one rank bin ends and the next begins."""
    threshold: float
    inclusion: Inclusion
    labels_allowed: float
    alerts_allowed: int | None
    known: KnownTexts
    calibration: Calibration
    priority: Priority
    campaigns: KnownCampaigns
    breakdown: Breakdown
    mean_weight: float
    """In the window, or 0 before any."""


@dataclass(frozen=True)
class Policy:
    """How to screen one batch."""

    ranker: Ranker | None
    """It may be None if there are no watches."""
    cutoff: float
    """The reservoir wants the arrivals whose key is under this."""
    watches: tuple[WatchPolicy, ...]
    campaigns: tuple[Campaign, ...] = ()
