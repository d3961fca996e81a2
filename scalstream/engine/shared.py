"""What passes between a coordinator and screeners in other processes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scalstream.engine.alerts import Byline
from scalstream.engine.policy import WatchPolicy
from scalstream.engine.screening import Digest, Pick


class Cap(NamedTuple):
    """The part of a watch's daily cap that screeners may spend without the coordinator."""

    day: int
    that_day: int
    later_days: int


@dataclass(frozen=True)
class SharedWatch:
    policy: WatchPolicy
    """It draws the most that the coordinator could afford, which then thins the draw."""
    byline: Byline
    cap: Cap | None


@dataclass(frozen=True)
class SharedPolicy:
    """A policy for any batch to come, which stays sound however old it grows."""

    time: float
    idf: NDArray[np.float32] | None
    """None until the coordinator has seen a text. Screeners then send it some, and wait."""
    watches: tuple[SharedWatch, ...]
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


@dataclass(frozen=True)
class Dispatch:
    """What a screener did about one watch's alerts."""

    byline: Byline
    intercept: float
    """Of its model. Only a refit changes that, so it tells which scale the scores are on."""
    capped: bool
    sent: int
    unsent: list[Pick]
    """Over its part of the cap, best first. The digest counts them as alerted."""


@dataclass(frozen=True)
class Screened:
    """A digest from elsewhere. Its `alerts` are only the last few that were sent."""

    digest: Digest
    time: float
    cutoff: float
    """It holds every arrival whose key is under this."""
    history: bool
    dispatches: dict[int, Dispatch]
