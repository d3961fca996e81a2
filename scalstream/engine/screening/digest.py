"""What screening makes of a batch: counts, and the few arrivals that matter one by one."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scalstream.engine.screening.arrivals import Arrival, Arrivals
from scalstream.engine.screening.members import Alerting
from scalstream.engine.screening.segments import SegmentCounts
from scalstream.estimation.cells import Integers, band_of, without_alert
from scalstream.text.columns import Columnar, from_columns
from scalstream.text.near_copies import Campaign


class Pick(NamedTuple):
    """An arrival that a watch alerts on, draws for a label, or knows the text of."""

    arrival: Arrival
    key: float
    fingerprint: int
    score: float
    cell: int
    chance: float
    """π."""
    probability: float
    campaign: int
    """Its name, or 0."""
    boost: float = 1.0
    """What π was multiplied by for its weight."""
    segments: Sequence[str] = ()
    """Its value in each grouping of its watch's digest."""


class Candidate(NamedTuple):
    """An arrival whose key is small enough for the reservoir."""

    arrival: Arrival
    key: float
    fingerprint: int
    cells: tuple[int, ...]
    """One for each watch of the digest, or one that only marks a campaign if it has none."""


@dataclass(frozen=True, eq=False)
class Candidates(Columnar[Candidate]):
    """A batch's."""

    keys: NDArray[np.float64]
    arrivals: Arrivals
    fingerprints: NDArray[np.uint64]
    cells: Integers

    @classmethod
    def of(cls, candidates: Sequence[Candidate], watches: int) -> "Candidates":
        arrivals, keys, texts, cells = zip(*candidates, strict=True) if candidates else [()] * 4
        by_watch = np.array(cells, np.intp).reshape(len(candidates), max(watches, 1))
        return cls(
            np.array(keys, float), Arrivals.of(arrivals), np.array(texts, np.uint64), by_watch
        )

    def rows(self) -> list[Candidate]:
        keys, texts, cells = self.keys.tolist(), self.fingerprints.tolist(), self.cells.tolist()
        return from_columns(Candidate, self.arrivals, keys, texts, map(tuple, cells))


@dataclass(frozen=True)
class WatchDigest:
    """What one watch made of a batch."""

    cells: dict[int, int]
    """The number of arrivals in each."""
    histogram: Integers
    """The scores of texts that are new to the watch, for its rank table."""
    by_rank: NDArray[np.float64]
    """How many of those texts each rank bin has. A heavy one counts by its boost."""
    floor: float
    intercept: float
    """Of the model. Only a refit changes it, so it tells which scale the scores are on."""
    alerts: list[Pick]
    """Those that have yet to be sent. `cells` counts them as alerted."""
    drawn: list[Pick]
    """New texts whose key is under their π."""
    copies: list[Pick]
    """Arrivals of known texts."""
    alerting: Alerting
    segments: SegmentCounts
    weights: dict[str, dict[str, float]]
    """Their sums, by the key of the grouping by weight, and by its segments."""


@dataclass(frozen=True)
class Digest:
    """All that the engine needs of a screened batch."""

    documents: int
    earliest: float
    latest: float
    cutoff: float
    candidates: Candidates
    """Every arrival whose key is under `cutoff`."""
    watches: dict[int, WatchDigest]
    ranker: str
    """The name of the one that scored them."""
    campaigns: list[Campaign]

    @cached_property
    def fingerprints(self) -> set[int]:
        return set(self.candidates.fingerprints.tolist())

    def without_alerts(self, watch: int, withheld: Sequence[Pick]) -> "Digest":
        """As if these had not alerted."""
        own, place = self.watches[watch], list(self.watches).index(watch)
        keys, cells = {pick.key for pick in withheld}, dict(own.cells)
        segments = deepcopy(own.segments)
        for pick in withheld:
            _take_back(cells, pick.cell)
            for counts, value in zip(segments.values(), pick.segments, strict=True):
                _take_back(counts[value], band_of(pick.cell))

        def mended(picks: list[Pick]) -> list[Pick]:
            return [p._replace(cell=without_alert(p.cell)) if p.key in keys else p for p in picks]

        candidates = replace(self.candidates, cells=self.candidates.cells.copy())
        rows = np.isin(candidates.keys, list(keys))
        candidates.cells[rows, place] = without_alert(candidates.cells[rows, place])
        drawn, copies = mended(own.drawn), mended(own.copies)
        own = replace(own, cells=cells, segments=segments, drawn=drawn, copies=copies)
        return replace(self, candidates=candidates, watches=self.watches | {watch: own})


def _take_back(counts: dict[int, int], cell: int) -> None:
    """Count one of the cell's arrivals as if it had not alerted."""
    counts[without_alert(cell)] = counts.get(without_alert(cell), 0) + 1
    counts[cell] -= 1
    if not counts[cell]:
        del counts[cell]
