"""What passes between a coordinator and screeners in other processes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from scalstream.engine.screening.alerts import AlertHeader
from scalstream.engine.screening.digest import Digest, Pick
from scalstream.engine.screening.policy import WatchPolicy
from scalstream.engine.watches.quota import ScreenerCap
from scalstream.learning.ranker import Ranker
from scalstream.text.near_copies import Campaign


class ScreenerWatch(NamedTuple):
    """What a screener knows of one watch."""

    policy: WatchPolicy
    """It draws the most that the coordinator could afford, which then thins the draw."""
    header: AlertHeader
    cap: ScreenerCap | None


@dataclass(frozen=True)
class ScreenerPolicy:
    """A policy for any batch to come, which stays sound however old it grows."""

    time: float
    ranker: Ranker | None
    """None until the coordinator has seen a text. Screeners then send it some, and wait."""
    watches: tuple[ScreenerWatch, ...]
    window_seconds: float | None
    """None for a window in documents, whose slices only the coordinator can tell."""
    most_documents: int
    """In one digest."""
    slice_capacity: int
    cutoffs: dict[int, float]
    """By period."""
    other_cutoff: float
    oldest_period: int
    """Earlier ones have expired."""
    campaigns: tuple[Campaign, ...] = ()
    attribute_paths: Sequence[str] = ()


class SentAlerts(NamedTuple):
    """The alerts that a screener has sent by itself for one watch."""

    header: AlertHeader
    capped: bool
    total: int
    described: list[Pick]
    """For the inbox: those of high priority, and the latest of the others."""


class ScreenedBatch(NamedTuple):
    """A digest from a screener. Its `alerts` are those over the screener's part of a cap."""

    digest: Digest
    time: float
    history: bool
    sent: dict[int, SentAlerts]
