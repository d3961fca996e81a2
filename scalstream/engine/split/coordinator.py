"""The coordinator's half: make a policy for screeners, and count the alerts that they send."""

from scalstream.engine.intake import own_pace, policy_for, with_machine
from scalstream.engine.parts import Parts
from scalstream.engine.screening.alerts import alerts_for
from scalstream.engine.split.exchange import ScreenedBatch, ScreenerPolicy, ScreenerWatch
from scalstream.messages import Alert
from scalstream.sampling.window import SLICES

_MOST_DOCUMENTS = 20_000
_FEWEST_DIGESTS_IN_A_SLICE = 4
_SPARE_KEYS = 1.2


def policy_for_screeners(parts: Parts, era: str, now: float) -> ScreenerPolicy:
    ranker, window, pace = parts.trainer.ranker(), parts.sample.window, parts.budget.pace(now)
    size, watches = parts.context.settings.reservoir_size, []
    for watch in parts.watches.live.values() if ranker else ():
        labels = parts.budget.most_for_stream(
            watch, own_pace(parts, watch, pace), parts.thresholds.focus(watch)
        )
        cap = parts.quota.for_screeners(watch, now, era)
        alerts = parts.quota.daily_limit(watch), 0 if cap else None
        labels = with_machine(parts, watch, labels, now)
        policy = policy_for(parts, watch, pace, labels, *alerts, now)
        watches.append(ScreenerWatch(policy, parts.thresholds.header(watch), cap))
    if isinstance(window.span, int):
        # A screener cannot know where such a slice ends, so its digests are kept small.
        seconds, cutoffs, oldest = None, {}, 0
        most = min(max(window.span // SLICES // _FEWEST_DIGESTS_IN_A_SLICE, 1), _MOST_DOCUMENTS)
        other_cutoff = min(_SPARE_KEYS * size / window.span, 1)
    else:
        seconds, most, other_cutoff = window.span.total_seconds(), _MOST_DOCUMENTS, 1.0
        cutoffs = {window.period_of(each): each.cutoff for each in window.slices.values()}
        oldest = window.oldest_period
    return ScreenerPolicy(
        time=now,
        ranker=ranker,
        watches=tuple(watches),
        window_seconds=seconds,
        most_documents=most,
        slice_capacity=size // SLICES,
        cutoffs=cutoffs,
        other_cutoff=other_cutoff,
        oldest_period=oldest,
        campaigns=parts.campaigns.live,
        attribute_paths=list(parts.watches.attribute_paths),
    )


def count_sent(parts: Parts, screened: ScreenedBatch, era: str, now: float) -> list[Alert]:
    """Returns those of the alerts that the screener has described."""
    alerts = []
    for number, sent in screened.sent.items():
        if watch := parts.watches.all.get(number):
            parts.quota.count(
                watch, sent.total, min(screened.time, now), era if sent.capped else None
            )
            alerts += alerts_for(sent.described, sent.header, parts.context.secret, screened.time)
    return alerts
