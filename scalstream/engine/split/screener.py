"""The screener's half: screen any batch, under a policy of any age."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from scalstream.engine.screening.alerts import alerts_for
from scalstream.engine.screening.arrivals import Arrival, Arrivals
from scalstream.engine.screening.digest import Digest, Pick
from scalstream.engine.screening.members import Alerting, added
from scalstream.engine.screening.policy import Policy, WatchPolicy
from scalstream.engine.screening.screen import screen
from scalstream.engine.split.exchange import ScreenedBatch, ScreenerPolicy, SentAlerts
from scalstream.engine.state.context import DAY
from scalstream.engine.watches.quota import PartitionAlerts
from scalstream.estimation.cells import was_high
from scalstream.messages import Alert
from scalstream.sampling.keys import Secret
from scalstream.sampling.window import SLICES
from scalstream.text.near_copies import CampaignFinder

LOW_ALERTS_DESCRIBED = 50
"""For each watch and digest. The coordinator is told of every high-priority one."""
_PERIODS_REMEMBERED = 3 * SLICES
_CAMPAIGNS_REMEMBERED = 500


class Screener:
    """It counts all that it returns as delivered. If delivery fails, start with a new one."""

    def __init__(
        self,
        secret: Secret,
        partitions: int,
        spent: dict[int, PartitionAlerts],
        topics: Sequence[str] = (),
    ) -> None:
        """`partitions` counts those of all topics. `spent` is by their number, and kept current."""
        self._secret, self._partitions, self._spent = secret, partitions, spent
        self._topics = topics
        self._smallest_keys: dict[int, NDArray[np.float64]] = {}
        self._finder, self._high_sent, self._policy_time = CampaignFinder(), Counter[int](), 0.0
        self._alerting: dict[int, Alerting] = {}

    def screen(
        self, arrivals: Sequence[Arrival], policy: ScreenerPolicy, now: float, history: bool = False
    ) -> tuple[list[ScreenedBatch], list[Alert]]:
        """Without a ranker, the policy serves only for `history`."""
        watches = () if history else policy.watches
        screened, alerts = [], []
        if policy.time != self._policy_time:
            self._high_sent, self._policy_time = Counter(), policy.time
        for period, batch in _split(Arrivals.of(arrivals), policy):
            each = tuple(self._up_to_date(watch.policy, now - policy.time) for watch in watches)
            rules = Policy(policy.ranker, self._cutoff(period, policy), each, policy.campaigns)
            digest, sent = screen(batch, rules, self._secret, self._finder), {}
            if period is not None:
                digest = self._trimmed(digest, period, policy.slice_capacity)
            for (_, header, cap), watch in zip(watches, each, strict=True):
                own = digest.watches[header.number]
                if own.alerting:
                    self._note_campaigns(watch, own.alerting)
                picks, unsent = own.alerts, list[Pick]()
                self._high_sent[header.number] += sum(was_high(pick.cell) for pick in picks)
                if cap:
                    picks, unsent = cap.spend(
                        picks, self._spent, self._partitions, now, self._topics
                    )
                alerts += alerts_for(picks, header, self._secret, now)
                digest.watches[header.number] = replace(own, alerts=unsent)
                sent[header.number] = SentAlerts(header, bool(cap), len(picks), _described(picks))
            screened.append(ScreenedBatch(digest, now, history, sent))
        return screened, alerts

    def _up_to_date(self, watch: WatchPolicy, age: float) -> WatchPolicy:
        """With what this screener has done that the policy may not know of."""
        priority, told = watch.priority, watch.campaigns.alerting
        if priority.high_allowed is not None:
            allowed = priority.high_allowed + int(priority.high_per_day * max(age, 0) / DAY)
            priority = priority._replace(
                high_allowed=max(allowed - self._high_sent[watch.number], 0)
            )
        own = self._alerting.get(watch.number, {})
        alerting = {**told, **{name: max(each, told.get(name, each)) for name, each in own.items()}}
        return replace(
            watch, priority=priority, campaigns=watch.campaigns._replace(alerting=alerting)
        )

    def _note_campaigns(self, watch: WatchPolicy, batch: Alerting) -> None:
        totals, own = added(watch.campaigns.alerting, batch), self._alerting.get(watch.number, {})
        older = [(name, each) for name, each in own.items() if name not in batch]
        newest = [*older, *((name, totals[name]) for name in batch)][-_CAMPAIGNS_REMEMBERED:]
        self._alerting[watch.number] = dict(newest)

    def _cutoff(self, period: int | None, policy: ScreenerPolicy) -> float:
        if period is None:
            return policy.other_cutoff
        if period < policy.oldest_period:
            return 0.0
        cutoff = policy.cutoffs.get(period, policy.other_cutoff)
        sent = self._smallest_keys.get(period, np.zeros(0))
        return min(cutoff, float(sent[-1])) if len(sent) > policy.slice_capacity else cutoff

    def _trimmed(self, digest: Digest, period: int, capacity: int) -> Digest:
        """Leave out what our own smaller keys would push out of the reservoir in any case.

        So digests stay small while the coordinator is away, and the reservoir is still the same.
        """
        keys = digest.candidates.keys
        smallest = np.sort(np.append(self._smallest_keys.pop(period, ()), keys))[: capacity + 1]
        self._smallest_keys[period] = smallest
        if len(self._smallest_keys) > _PERIODS_REMEMBERED:
            del self._smallest_keys[next(iter(self._smallest_keys))]
        cutoff = min(digest.cutoff, float(smallest[-1]) if len(smallest) > capacity else 1)
        return replace(digest, cutoff=cutoff, candidates=digest.candidates[keys < cutoff])


def _described(picks: list[Pick]) -> list[Pick]:
    low = [at for at, pick in enumerate(picks) if not was_high(pick.cell)]
    left_out = set(low[:-LOW_ALERTS_DESCRIBED])
    return [pick for at, pick in enumerate(picks) if at not in left_out]


def _split(arrivals: Arrivals, policy: ScreenerPolicy) -> Iterator[tuple[int | None, Arrivals]]:
    """Batches that each lie in one period, oldest first."""
    by_period: list[tuple[int | None, Arrivals]] = [(None, arrivals)]
    if seconds := policy.window_seconds:
        periods = (arrivals.times * SLICES // seconds).astype(np.int64)
        by_period = [(each, arrivals[periods == each]) for each in np.unique(periods).tolist()]
    for period, own in by_period:
        for start in range(0, len(own), policy.most_documents):
            yield period, own[start : start + policy.most_documents]
