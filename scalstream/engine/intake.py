"""The two ends of screening: the policy that goes in, and the digest that comes out."""

import math
from dataclasses import replace

from scalstream.engine.parts import Parts
from scalstream.engine.screening.alerts import alerts_for
from scalstream.engine.screening.digest import Digest
from scalstream.engine.screening.policy import Priority, WatchPolicy
from scalstream.engine.screening.segments import Breakdown, ByWeight
from scalstream.engine.stream.hourly import count_by_hour
from scalstream.engine.stream.tallies import mean_weight
from scalstream.engine.watches.registry import RegisteredWatch
from scalstream.estimation.cells import was_high
from scalstream.sampling.budget import Pace
from scalstream.sampling.inclusion import Inclusion
from scalstream.sampling.ranks import RANK_EDGES

Allowance = tuple[Inclusion, float]
"""The chances to draw by, and the most labels that one batch may take."""


def own_pace(parts: Parts, watch: RegisteredWatch, pace: Pace) -> Pace:
    """A watch spends its labels on the part of the stream that it covers."""
    share = pace.label_share / parts.tallies.share_covered(watch.number)
    return replace(pace, label_share=min(share, 1))


def allowance(
    parts: Parts, watch: RegisteredWatch, pace: Pace, period: int, now: float
) -> Allowance:
    """Nobody is asked about arrivals that are too old for the window."""
    backlog, focus = parts.requests.queue.backlog, parts.thresholds.focus(watch)
    pace = parts.machine.budget.left_for_people(watch, pace) if parts.machine else pace
    inclusion, labels = parts.budget.for_stream(watch, own_pace(parts, watch, pace), backlog, focus)
    stale = parts.sample.window.is_stale(period, now)
    return Inclusion.spending(0, 0) if stale else inclusion, labels


def machine_allowance(
    parts: Parts, watch: RegisteredWatch, arriving: int, now: float, full: bool = False
) -> Allowance:
    """With `full`, the most that it could be, for screeners."""
    assert parts.machine
    backlog = 0 if full else len(parts.questions.of(watch.number).open)
    pace = own_pace(parts, watch, parts.machine.budget.pace(now, arriving))
    return parts.machine.budget.for_stream(
        watch, pace, backlog, parts.thresholds.focus(watch), full
    )


def with_machine(
    parts: Parts, watch: RegisteredWatch, labels: Allowance, now: float, arriving: int | None = None
) -> Allowance:
    """What screening draws for people and the machine together. Screeners give no `arriving`."""
    if not parts.machine:
        return labels
    inclusion, verdicts = machine_allowance(parts, watch, arriving or 0, now, arriving is None)
    return labels[0].covering(inclusion), labels[1] + verdicts


def policy_for(
    parts: Parts,
    watch: RegisteredWatch,
    pace: Pace,
    labels: Allowance,
    alerts: int | None,
    later_members: int | None,
    now: float,
) -> WatchPolicy:
    """`alerts` and `later_members` are the most alerts in all, and for those of campaigns."""
    model, high, priority = parts.trainer.model(watch), parts.priority.left(watch), -math.inf
    if high is not None:
        ranked = parts.tallies.share_ranked(watch.number)
        share = parts.priority.share(watch, ranked * parts.sample.window.documents_per_day)
        if parts.machine:
            share = parts.machine.high_by_score(watch, parts.thresholds.outlook(watch), share, now)
        priority = parts.thresholds.high_score(watch, model, share)
    breakdown = Breakdown.of(parts.context.settings, watch.settings)
    tallies, weight = parts.tallies.of(watch.number).values(), breakdown.weight
    return WatchPolicy(
        number=watch.number,
        model=model.online,
        edge_scores=model.table.score_at(RANK_EDGES[1:-1]),
        threshold=parts.thresholds.score(watch, model, own_pace(parts, watch, pace).label_share),
        inclusion=labels[0],
        labels_allowed=labels[1],
        alerts_allowed=alerts,
        known=parts.cases[watch.number].known,
        calibration=parts.thresholds.calibration(watch, model),
        priority=Priority(
            priority, high, later_members, watch.settings.priority_alerts_per_day or 0
        ),
        campaigns=parts.watch_campaigns.known(watch),
        breakdown=breakdown,
        mean_weight=mean_weight(tallies, ByWeight(weight).key) if weight else 0.0,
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
    affordable, campaigns = {}, parts.campaigns.add(digest.campaigns, digest.latest)
    parts.watch_campaigns.keep_only(parts.campaigns.live)
    for watch in watches:
        own = digest.watches[watch.number]
        sent = own.alerts[: parts.quota.left(watch, now, era)]
        parts.quota.count(watch, len(sent), now)
        header = parts.thresholds.header(watch)
        parts.context.send(*alerts_for(sent, header, parts.context.secret, now))
        if withheld := own.alerts[len(sent) :]:
            digest = digest.without_alerts(watch.number, withheld)
        cells = digest.watches[watch.number].cells
        parts.priority.spend(watch, sum(count for cell, count in cells.items() if was_high(cell)))
        alerting = {campaigns[n]: own.alerting[n] for n in own.alerting.keys() & campaigns}
        for name in sorted(parts.watch_campaigns.add_alerts(watch, alerting)):
            parts.events.note_campaign(watch, parts.campaigns.named(name), now)
        if not watch.definition.retired:
            inclusion, labels = allowance(parts, watch, pace, period, now)
            affordable[watch] = inclusion.thinned(own.by_rank, labels)
    for watch in affordable if parts.context.keeps_state else ():
        breakdown = Breakdown.of(parts.context.settings, watch.settings)
        count_by_hour(parts.context.periods, digest, watch.number, breakdown)
    if time_slice := parts.sample.add(digest):
        for watch, inclusion in affordable.items():
            covered = parts.tallies.share_covered(watch.number)
            parts.trainer.add_ranks(watch, digest.watches[watch.number], covered)
            parts.draws.add(watch.number, digest, time_slice, inclusion, now)
            if parts.machine and not parts.sample.window.is_stale(period, now):
                wanted, verdicts = machine_allowance(parts, watch, digest.documents, now)
                chances = wanted.thinned(digest.watches[watch.number].by_rank, verdicts)
                parts.machine.ask(watch, digest, time_slice.number, inclusion, chances, now)
