"""Text to scores and decisions: a function of the arrivals, the policy and recent signatures."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from scalstream.engine.screening.arrivals import Arrival, Arrivals
from scalstream.engine.screening.digest import Candidates, Digest, Pick, WatchDigest
from scalstream.engine.screening.members import Members
from scalstream.engine.screening.policy import Policy, WatchPolicy
from scalstream.engine.screening.segments import GroupedBatch, boosts_of
from scalstream.estimation.cells import (
    LOW_PRIORITY,
    Integers,
    campaign_bits,
    cells_of,
)
from scalstream.learning.features import features_and_signatures
from scalstream.sampling.keys import Secret
from scalstream.sampling.ranks import RANK_BINS, rank_bins, score_histogram
from scalstream.sampling.sampled import IN_A_CAMPAIGN, NOT_COVERED
from scalstream.text.columns import from_columns
from scalstream.text.near_copies import FEWEST_MEMBERS, CampaignFinder, Membership

_LAST = 1e4
"""More than any score."""


def screen(
    arrivals: Sequence[Arrival], policy: Policy, secret: Secret, finder: CampaignFinder
) -> Digest:
    """The arrivals must belong to one slice. Features are extracted once for all watches."""
    name, tag = (policy.ranker.name, policy.ranker.tag) if policy.ranker else ("", "")
    arrivals = Arrivals.of(arrivals)
    documents, times = arrivals.documents, arrivals.times
    features, signatures = features_and_signatures(documents, secret.fingerprint_key, tag)
    found = finder.add(signatures, features.fingerprints, times, policy.campaigns)
    batch = _KeyedBatch(arrivals, _keys_of(arrivals, secret), features.fingerprints, found)
    grouped = GroupedBatch(documents)
    cells = np.tile(
        IN_A_CAMPAIGN * (found.places >= FEWEST_MEMBERS), (max(len(policy.watches), 1), 1)
    )
    watches = {}
    if policy.ranker:
        scores = policy.ranker.scores(features, [watch.model for watch in policy.watches])
        for place, watch in enumerate(policy.watches):
            cells[place], watches[watch.number] = batch.decide(watch, scores[place], grouped)
    wanted = np.flatnonzero(batch.keys < policy.cutoff)
    candidates = Candidates(batch.keys, arrivals, features.fingerprints, cells.T)[wanted]
    span = float(times.min()), float(times.max())
    return Digest(len(arrivals), *span, policy.cutoff, candidates, watches, name, found.campaigns)


def _keys_of(arrivals: Arrivals, secret: Secret) -> NDArray[np.float64]:
    offsets, partitions = arrivals.offsets.astype(np.uint64), arrivals.partitions
    keys = np.empty(len(arrivals))
    for source in (distinct := set(arrivals.sources.tolist())):
        own = arrivals.sources == source if len(distinct) > 1 else True
        for partition in set(partitions.tolist()):
            places = own & (partitions == partition)
            keys[places] = secret.keys(offsets[places], "key", source, partition)
    return keys


class _KeyedBatch:
    """A batch with its keys, fingerprints and campaigns, which are the same for every watch."""

    def __init__(
        self,
        arrivals: Arrivals,
        keys: NDArray[np.float64],
        fingerprints: NDArray[np.uint64],
        found: Membership,
    ) -> None:
        self.arrivals, self.keys, self.fingerprints = arrivals, keys, fingerprints
        self.texts, first_copies, self.text_of = np.unique(fingerprints, True, True)
        self.is_first_copy = np.zeros(len(arrivals), bool)
        self.is_first_copy[first_copies] = True
        self.found = found

    def decide(
        self, watch: WatchPolicy, scores: NDArray[np.float32], grouped: GroupedBatch
    ) -> tuple[Integers, WatchDigest]:
        """Each arrival's cell as the reservoir keeps it, and the digest."""
        covered, groupings = grouped.covered(watch.breakdown), watch.breakdown.groupings
        known, verdicts = watch.known.look_up(self.texts)
        known, verdicts = known[self.text_of], verdicts[self.text_of]
        alerted = np.where(verdicts == 0, scores >= watch.threshold, verdicts > 0) & covered
        merits = np.where(verdicts > 0, _LAST / 2, scores)
        members = Members.of(self.found, watch.campaigns, scores, alerted)
        _limit(alerted, members.is_later, merits, watch.priority.later_members_allowed)
        _limit(alerted, alerted, merits - _LAST * members.is_later, watch.alerts_allowed)
        high = alerted & ~members.is_later & (merits >= watch.priority.threshold)
        _limit(high, high, merits, watch.priority.high_allowed)
        ranks = rank_bins(scores, watch.edge_scores)
        cells = cells_of(ranks, scores, alerted) + LOW_PRIORITY * (alerted & ~high)
        cells += campaign_bits(members.names) * members.formed

        # A flood of copies or near-copies moves no one else's rank, and takes no one's labels.
        new = self.is_first_copy & ~known & ~members.formed & covered
        boosts, weights = np.ones(len(scores)), {}
        if path := watch.breakdown.weight:
            own, weights = grouped.weights(path), grouped.weight_sums(path, covered)
            boosts = boosts_of(own, watch.mean_weight or float(own.mean()))
        # However heavy, a text takes one label at most.
        demands = np.minimum(boosts, 1 / watch.inclusion.by_rank.clip(1e-9)[ranks])
        by_rank = np.bincount(ranks[new], demands[new], RANK_BINS).astype(np.float64)
        inclusion = watch.inclusion.thinned(by_rank, watch.labels_allowed)
        chances = inclusion.by_rank[ranks]
        if self.found.campaigns:
            # `missed_at_most` needs the floor, but only among arrivals without an alert.
            chances = np.minimum(chances, members.highest_chances.clip(inclusion.floor * ~alerted))
        chances = (chances * boosts).clip(max=1)

        def picks(chosen: NDArray[np.bool_]) -> list[Pick]:
            if not len(places := chosen.nonzero()[0]):
                return []
            likely = np.where(verdicts[places] > 0, 1, watch.calibration.chances(scores[places]))
            columns = (
                self.keys[places],
                self.fingerprints[places],
                scores[places],
                cells[places],
                chances[places],
                likely,
                members.names[places],
                boosts[places],
            )
            values = *(c.tolist() for c in columns), grouped.values_at(groupings, places)
            return from_columns(Pick, self.arrivals[places], *values)

        filled, arrivals = np.unique(cells[covered], return_counts=True)
        return cells % (2 * IN_A_CAMPAIGN) + NOT_COVERED * ~covered, WatchDigest(
            cells=dict(zip(filled.tolist(), arrivals.tolist(), strict=True)),
            histogram=score_histogram(scores[new]),
            by_rank=by_rank,
            floor=inclusion.floor,
            intercept=watch.model.intercept,
            alerts=picks(alerted),
            drawn=picks(covered & ~known & (self.keys < chances)),
            copies=picks(covered & known),
            alerting=members.alerting,
            segments=grouped.counts(groupings, cells, covered),
            weights=weights,
        )


def _limit(
    chosen: NDArray[np.bool_],
    among: NDArray[np.bool_],
    merits: NDArray[np.floating],
    most: int | None,
) -> None:
    """Of those that are `chosen` and `among` these, leave only the best."""
    if most is not None and len(places := np.flatnonzero(chosen & among)) > most:
        chosen[places[np.argsort(-merits[places], kind="stable")[most:]]] = False
