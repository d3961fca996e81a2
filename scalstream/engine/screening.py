"""Text to scores and decisions: a pure function of the arrivals and the policy."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scalstream.engine.arrivals import Arrival, many
from scalstream.engine.policy import Policy, WatchPolicy
from scalstream.estimation.cells import Integers, cells_of
from scalstream.learning.online import scores_under
from scalstream.sampling.keys import Secret
from scalstream.sampling.ranks import RANK_BINS, rank_bins, score_histogram
from scalstream.text.counts import count_words


class Pick(NamedTuple):
    """An arrival that a watch has something to say about."""

    arrival: Arrival
    key: float
    fingerprint: int
    score: float
    cell: int
    chance: float
    """π."""


class Kept(NamedTuple):
    """An arrival for the reservoir."""

    arrival: Arrival
    key: float
    fingerprint: int
    cells: tuple[int, ...]


@dataclass(frozen=True)
class WatchDigest:
    cells: dict[int, int]
    """The number of arrivals in each."""
    histogram: Integers
    """The scores of texts that are new to the watch, for its rank table."""
    by_rank: NDArray[np.float64]
    """How many of those texts each rank bin has."""
    floor: float
    alerts: list[Pick]
    drawn: list[Pick]
    """New texts whose key is under their π."""
    copies: list[Pick]
    """Arrivals of known texts."""


@dataclass(frozen=True)
class Digest:
    """What the coordinator needs of a screened batch."""

    documents: int
    earliest: float
    latest: float
    kept: list[Kept]
    watches: dict[int, WatchDigest]


def screen(arrivals: Sequence[Arrival], policy: Policy, secret: Secret) -> Digest:
    """The arrivals must belong to one slice. Text is tokenised once for all watches."""
    counts = count_words([arrival.text for arrival in arrivals], secret.fingerprint_key)
    batch = _Batch(arrivals, _keys_of(arrivals, secret), counts.fingerprints)
    scores = scores_under([watch.model for watch in policy.watches], counts, policy.idf)
    cells = np.zeros(scores.shape, np.intp)
    watches = {}
    for place, watch in enumerate(policy.watches):
        cells[place], watches[watch.number] = batch.decide(watch, scores[place])
    wanted = np.flatnonzero(batch.keys < policy.cutoff)
    by_arrival = zip(*cells[:, wanted].tolist(), strict=True) if watches else repeat(())
    kept = many(Kept, *batch.identities(wanted), by_arrival)
    times = [arrival.time for arrival in arrivals]
    return Digest(len(arrivals), min(times), max(times), kept, watches)


def _keys_of(arrivals: Sequence[Arrival], secret: Secret) -> NDArray[np.float64]:
    offsets = np.fromiter([arrival.offset for arrival in arrivals], np.uint64, len(arrivals))
    partitions = np.fromiter([arrival.partition for arrival in arrivals], np.int64, len(arrivals))
    sources = [arrival.source for arrival in arrivals]
    keys = np.empty(len(arrivals))
    for source in (distinct := set(sources)):
        own = np.array([each == source for each in sources]) if len(distinct) > 1 else True
        for partition in set(partitions.tolist()):
            places = own & (partitions == partition)
            keys[places] = secret.keys(offsets[places], "key", source, partition)
    return keys


class _Batch:
    def __init__(
        self,
        arrivals: Sequence[Arrival],
        keys: NDArray[np.float64],
        fingerprints: NDArray[np.uint64],
    ) -> None:
        self.arrivals, self.keys, self.fingerprints = arrivals, keys, fingerprints
        self.texts, first_copies, self.text_of = np.unique(fingerprints, True, True)
        self.is_first_copy = np.zeros(len(arrivals), bool)
        self.is_first_copy[first_copies] = True

    def identities(self, places: Integers) -> tuple[list[Arrival], list[float], list[int]]:
        arrivals = [self.arrivals[place] for place in places.tolist()]
        return arrivals, self.keys[places].tolist(), self.fingerprints[places].tolist()

    def decide(
        self, watch: WatchPolicy, scores: NDArray[np.float32]
    ) -> tuple[Integers, WatchDigest]:
        known, verdicts = watch.known.look_up(self.texts)
        known, verdicts = known[self.text_of], verdicts[self.text_of]
        alerted = np.where(verdicts == 0, scores >= watch.threshold, verdicts > 0)
        if watch.alerts_allowed is not None:
            best_first = np.flatnonzero(alerted)[np.argsort(-scores[alerted], kind="stable")]
            alerted[best_first[watch.alerts_allowed :]] = False
        ranks = rank_bins(scores, watch.edge_scores)
        cells = cells_of(ranks, scores, alerted)

        # A flood of copies moves no one else's rank, and takes no one else's labels.
        new = self.is_first_copy & ~known
        by_rank = np.bincount(ranks[new], minlength=RANK_BINS).astype(np.float64)
        inclusion = watch.inclusion.thinned(by_rank, watch.labels_allowed)
        chances = inclusion.by_rank[ranks]

        def picks(chosen: NDArray[np.bool_]) -> list[Pick]:
            places = chosen.nonzero()[0]
            if not len(places):
                return []
            columns = scores[places].tolist(), cells[places].tolist(), chances[places].tolist()
            return many(Pick, *self.identities(places), *columns)

        arrivals = np.bincount(cells)
        filled = np.flatnonzero(arrivals)
        return cells, WatchDigest(
            cells=dict(zip(filled.tolist(), arrivals[filled].tolist(), strict=True)),
            histogram=score_histogram(scores[new]),
            by_rank=by_rank,
            floor=inclusion.floor,
            alerts=picks(alerted),
            drawn=picks(~known & (self.keys < chances)),
            copies=picks(known),
        )
