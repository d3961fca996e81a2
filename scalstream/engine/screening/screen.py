"""Text to scores and decisions: a pure function of the arrivals and the policy."""

from collections.abc import Sequence
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from scalstream.engine.screening.arrivals import Arrival
from scalstream.engine.screening.digest import Candidate, Digest, Pick, WatchDigest
from scalstream.engine.screening.policy import Policy, WatchPolicy
from scalstream.estimation.cells import Integers, cells_of
from scalstream.learning.features import features_of
from scalstream.sampling.keys import Secret
from scalstream.sampling.ranks import RANK_BINS, rank_bins, score_histogram
from scalstream.text.document import from_columns


def screen(arrivals: Sequence[Arrival], policy: Policy, secret: Secret) -> Digest:
    """The arrivals must belong to one slice. Features are extracted once for all watches."""
    name, tag = (policy.ranker.name, policy.ranker.tag) if policy.ranker else ("", "")
    features = features_of([arrival.document for arrival in arrivals], secret.fingerprint_key, tag)
    batch = _KeyedBatch(arrivals, _keys_of(arrivals, secret), features.fingerprints)
    cells = np.zeros((len(policy.watches), len(arrivals)), np.intp)
    watches = {}
    if policy.ranker:
        scores = policy.ranker.scores(features, [watch.model for watch in policy.watches])
        for place, watch in enumerate(policy.watches):
            cells[place], watches[watch.number] = batch.decide(watch, scores[place])
    wanted = np.flatnonzero(batch.keys < policy.cutoff)
    by_arrival = zip(*cells[:, wanted].tolist(), strict=True) if watches else repeat(())
    candidates = from_columns(Candidate, *batch.identities(wanted), by_arrival)
    times = [arrival.time for arrival in arrivals]
    return Digest(len(arrivals), min(times), max(times), policy.cutoff, candidates, watches, name)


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


class _KeyedBatch:
    """A batch with its keys and fingerprints, which are the same for every watch."""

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
            return from_columns(Pick, *self.identities(places), *columns)

        arrivals = np.bincount(cells)
        filled = np.flatnonzero(arrivals)
        return cells, WatchDigest(
            cells=dict(zip(filled.tolist(), arrivals[filled].tolist(), strict=True)),
            histogram=score_histogram(scores[new]),
            by_rank=by_rank,
            floor=inclusion.floor,
            intercept=watch.model.intercept,
            alerts=picks(alerted),
            drawn=picks(~known & (self.keys < chances)),
            copies=picks(known),
        )
