"""The screener's side of screening elsewhere: any batch, under a shared policy of any age."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from scalstream.engine.alerts import alerts_for
from scalstream.engine.arrivals import Arrival
from scalstream.engine.policy import Policy
from scalstream.engine.screening import Digest, Pick, screen
from scalstream.engine.shared import Dispatch, Screened, SharedPolicy, SharedWatch
from scalstream.messages import Alert
from scalstream.review.calendar import DAY
from scalstream.sampling.keys import Secret
from scalstream.sampling.window import SLICES
from scalstream.text.counts import FEATURES

_ALERTS_TOLD = 5
"""For each watch and digest. The dashboard shows them."""
_PERIODS_REMEMBERED = 3 * SLICES
_ANY_IDF = np.ones(FEATURES, np.float32)


@dataclass
class Spent:
    """The alerts that one partition has had in a day, for each watch with a cap."""

    day: int = 0
    alerts: Counter[int] = field(default_factory=Counter)


class Screener:
    """It takes all that it returns to be delivered. If that fails, start with a new one."""

    def __init__(self, secret: Secret, partitions: int, spent: dict[int, Spent]) -> None:
        """`partitions` is how many the topic has. `spent` is by partition, and is kept current."""
        self._secret, self._partitions, self._spent = secret, partitions, spent
        self._smallest_keys: dict[int, NDArray[np.float64]] = {}

    def screen(
        self, arrivals: Sequence[Arrival], policy: SharedPolicy, now: float, history: bool = False
    ) -> tuple[list[Screened], list[Alert]]:
        """Without an idf, the policy serves only for `history`."""
        watches = () if history else policy.watches
        idf = _ANY_IDF if policy.idf is None else policy.idf
        screened, alerts = [], []
        for period, some in _split(arrivals, policy):
            cutoff = self._cutoff(period, policy)
            rules = Policy(idf, cutoff, tuple(watch.policy for watch in watches))
            digest, dispatches = screen(some, rules, self._secret), {}
            if period is not None:
                digest, cutoff = self._trimmed(digest, cutoff, period, policy.slice_capacity)
            for watch in watches:
                number, own = watch.policy.number, digest.watches[watch.policy.number]
                sent, unsent = self._within_cap(own.alerts, watch, now)
                alerts += alerts_for(sent, watch.byline, self._secret, now)
                digest.watches[number] = replace(own, alerts=sent[-_ALERTS_TOLD:])
                dispatches[number] = Dispatch(
                    watch.byline, watch.policy.model.intercept, bool(watch.cap), len(sent), unsent
                )
            screened.append(Screened(digest, now, cutoff, history, dispatches))
        return screened, alerts

    def _cutoff(self, period: int | None, policy: SharedPolicy) -> float:
        if period is None:
            return policy.other_cutoff
        if period < policy.oldest_period:
            return 0.0
        cutoff = policy.cutoffs.get(period, policy.other_cutoff)
        sent = self._smallest_keys.get(period, np.zeros(0))
        return min(cutoff, float(sent[-1])) if len(sent) > policy.slice_capacity else cutoff

    def _trimmed(
        self, digest: Digest, cutoff: float, period: int, capacity: int
    ) -> tuple[Digest, float]:
        """Leave out what our own smaller keys would push out of the reservoir in any case.

        So digests stay small while the coordinator is away, and the reservoir is still the same.
        """
        keys = [kept.key for kept in digest.kept]
        smallest = np.sort(np.append(self._smallest_keys.pop(period, ()), keys))[: capacity + 1]
        self._smallest_keys[period] = smallest
        if len(self._smallest_keys) > _PERIODS_REMEMBERED:
            del self._smallest_keys[next(iter(self._smallest_keys))]
        if len(smallest) > capacity:
            cutoff = min(cutoff, float(smallest[-1]))
        return replace(digest, kept=[kept for kept in digest.kept if kept.key < cutoff]), cutoff

    def _within_cap(
        self, picks: list[Pick], watch: SharedWatch, now: float
    ) -> tuple[list[Pick], list[Pick]]:
        """Each partition has a fixed share, so the cap holds whoever screens it and when."""
        if (cap := watch.cap) is None:
            return picks, []
        day, number = max(int(now // DAY), cap.day), watch.policy.number
        each, extra = divmod(cap.that_day if day == cap.day else cap.later_days, self._partitions)
        sent, unsent = [], []
        for pick in sorted(picks, key=lambda pick: -pick.score):
            partition = pick.arrival.partition
            spent = self._spent.setdefault(partition, Spent())
            if spent.day < day:
                spent.day, spent.alerts = day, Counter()
            if spent.alerts[number] < each + (partition < extra):
                spent.alerts[number] += 1
                sent.append(pick)
            else:
                unsent.append(pick)
        return sent, unsent


def _split(
    arrivals: Sequence[Arrival], policy: SharedPolicy
) -> Iterator[tuple[int | None, Sequence[Arrival]]]:
    """Lots that each lie in one period, oldest first."""
    by_period: dict[int, list[Arrival]] = defaultdict(list)
    if seconds := policy.window_seconds:
        for arrival in arrivals:
            by_period[int(arrival.time * SLICES // seconds)].append(arrival)
    for period, own in sorted(by_period.items()) if seconds else [(None, arrivals)]:
        for start in range(0, len(own), policy.most_documents):
            yield period, own[start : start + policy.most_documents]
