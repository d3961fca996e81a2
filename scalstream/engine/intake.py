"""The two ends of screening: the policy that goes in, and the digest that comes out."""

from dataclasses import replace

from scalstream.engine.parts import Parts
from scalstream.engine.screening.alerts import alerts_for
from scalstream.engine.screening.digest import Digest
from scalstream.engine.screening.policy import WatchPolicy
from scalstream.engine.watches.registry import RegisteredWatch
from scalstream.sampling.budget import Pace
from scalstream.sampling.inclusion import Inclusion
from scalstream.sampling.ranks import RANK_EDGES

Allowance = tuple[Inclusion, float]
"""The chances to draw by, and the most labels that one batch may take."""


def allowance(
    parts: Parts, watch: RegisteredWatch, pace: Pace, period: int, now: float
) -> Allowance:
    """Nobody is asked about arrivals that are too old for the window."""
    inclusion, labels = parts.budget.for_stream(watch, pace, parts.requests.queue.backlog)
    stale = parts.sample.window.is_stale(period, now)
    return Inclusion.spending(0, 0) if stale else inclusion, labels


def policy_for(
    parts: Parts, watch: RegisteredWatch, pace: Pace, labels: Allowance, alerts: int | None
) -> WatchPolicy:
    model = parts.trainer.model(watch)
    return WatchPolicy(
        number=watch.number,
        model=model.online,
        edge_scores=model.table.score_at(RANK_EDGES[1:-1]),
        threshold=parts.thresholds.score(watch, model, pace.label_share),
        inclusion=labels[0],
        labels_allowed=labels[1],
        alerts_allowed=alerts,
        known=parts.cases[watch.number].known,
    )


def absorb(parts: Parts, digest: Digest, now: float, era: str | None = None) -> None:
    """The one way in for every digest, be it fresh or, with an `era`, from a screener.

    Its cells are the decisions that were really made, and so they stand. Its unsent alerts and its
    draws are cut down to what the quota and the budget allow now, without a look at any key.
    """
    digest = replace(digest, earliest=min(digest.earliest, now), latest=min(digest.latest, now))
    pace, period = parts.budget.pace(now, digest.documents), parts.sample.period_of(digest)
    # After a restore, a digest may name a watch that this state has never had.
    watches = [watch for number in digest.watches if (watch := parts.watches.all.get(number))]
    affordable = {}
    for watch in watches:
        own = digest.watches[watch.number]
        sent = own.alerts[: parts.quota.left(watch, now, era)]
        parts.quota.count(watch, len(sent), now)
        header = parts.thresholds.header(watch)
        parts.context.send(*alerts_for(sent, header, parts.context.secret, now))
        if withheld := own.alerts[len(sent) :]:
            digest = digest.without_alerts(watch.number, withheld)
        if not watch.definition.retired:
            inclusion, labels = allowance(parts, watch, pace, period, now)
            affordable[watch] = inclusion.thinned(own.by_rank, labels)
    if time_slice := parts.sample.add(digest):
        for watch, inclusion in affordable.items():
            parts.trainer.add_ranks(watch, digest.watches[watch.number])
            parts.draws.add(watch.number, digest, time_slice, inclusion, now)
