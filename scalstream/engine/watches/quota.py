"""The daily cap on alerts.

In the split form, screeners may send half of a cap by themselves. The coordinator sends the rest.
An `era` names one spell of screening, and screeners count their alerts afresh in each.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from scalstream.engine.screening.digest import Pick
from scalstream.engine.state.context import DAY, Context
from scalstream.engine.watches.registry import RegisteredWatch

_CAP_USED = 0.95
_CAP_FOR_CAMPAIGNS = 0.1


@dataclass(slots=True)
class _AlertCounts:
    """One watch's alerts: in all by trigger, and on the latest UTC day."""

    alerts: dict[str, int] = field(default_factory=lambda: {"score": 0, "review": 0})
    alert_day: int = 0
    alerts_that_day: int = 0
    screened_that_day: dict[str, int] = field(default_factory=dict)
    """Those of them that screeners sent from their half of a cap, by era."""


@dataclass
class PartitionAlerts:
    """The alerts that one partition has had in a day, for each watch with a cap."""

    day: int = 0
    alerts: Counter[int] = field(default_factory=Counter)


def partition_number(topic: str, partition: int, topics: Sequence[str]) -> int:
    """One that no other partition of these topics has."""
    return partition * len(topics) + topics.index(topic) if len(topics) > 1 else partition


class ScreenerCap(NamedTuple):
    """The part of a watch's daily cap that screeners may spend without the coordinator."""

    watch: int
    day: int
    that_day: int
    later_days: int

    def spend(
        self,
        picks: list[Pick],
        spent: dict[int, PartitionAlerts],
        partitions: int,
        now: float,
        topics: Sequence[str] = (),
    ) -> tuple[list[Pick], list[Pick]]:
        """Those to send and those over the cap, best first. It updates `spent`.

        Each partition has a fixed share, so the cap holds whoever screens it and when.
        """
        day = max(int(now // DAY), self.day)
        each, extra = divmod(self.that_day if day == self.day else self.later_days, partitions)
        sent, unsent = [], []
        for pick in sorted(picks, key=lambda pick: -pick.score):
            topic = pick.arrival.source.rpartition("#")[0]
            partition = partition_number(topic, pick.arrival.partition, topics)
            if partition not in spent or spent[partition].day < day:
                spent[partition] = PartitionAlerts(day)
            if spent[partition].alerts[self.watch] < each + (partition < extra):
                spent[partition].alerts[self.watch] += 1
                sent.append(pick)
            else:
                unsent.append(pick)
        return sent, unsent


class AlertQuota:
    """Owns each watch's count of alerts, and says how many more it may send."""

    def __init__(self, context: Context) -> None:
        self._counts = context.records.part("ledger", _AlertCounts)

    def sent(self, watch: RegisteredWatch) -> dict[str, int]:
        """By trigger."""
        return dict(self._counts[watch.number].alerts)

    def daily_limit(self, watch: RegisteredWatch) -> int | None:
        return watch.settings.max_alerts_per_day if watch.is_active else 0

    def left(self, watch: RegisteredWatch, now: float, era: str | None = None) -> int | None:
        """What this process may still send today. None is no limit."""
        if not (cap := self.daily_limit(watch)):
            return cap
        return max((cap if era is None else cap - cap // 2) - self._own(watch, now, era), 0)

    def left_for_campaigns(self, watch: RegisteredWatch, now: float) -> int | None:
        """For their later members, which alert only while nearly all of a cap is left."""
        if (cap := watch.settings.max_alerts_per_day) is None:
            return None
        return max(int(_CAP_FOR_CAMPAIGNS * cap) - self._own(watch, now, None), 0)

    def for_screeners(self, watch: RegisteredWatch, now: float, era: str) -> ScreenerCap | None:
        if (cap := watch.settings.max_alerts_per_day) is None:
            return None
        left = max(cap - self._own(watch, now, era), 0)
        return ScreenerCap(watch.number, int(now // DAY), min(cap // 2, left), cap // 2)

    def highest_share(self, watch: RegisteredWatch, documents_per_day: float) -> float:
        """The share of the stream that the threshold may let through."""
        cap = watch.settings.max_alerts_per_day
        return _CAP_USED * cap / documents_per_day if cap else 1.0

    def count(
        self, watch: RegisteredWatch, alerts: int, sent_at: float, era: str | None = None
    ) -> None:
        """`era` is given for alerts from the screeners' half of a cap."""
        counts = self._on_day_of(watch, sent_at)
        counts.alerts["score"] += alerts
        if sent_at // DAY >= counts.alert_day:
            counts.alerts_that_day += alerts
            if era is not None:
                counts.screened_that_day[era] = counts.screened_that_day.get(era, 0) + alerts

    def count_late(self, watch: RegisteredWatch, trigger: str = "review") -> None:
        """An alert that follows a verdict is outside the cap."""
        alerts = self._counts[watch.number].alerts
        alerts[trigger] = alerts.get(trigger, 0) + 1

    def turn_back(self, now: float) -> None:
        for counts in self._counts.values():
            counts.alert_day = min(counts.alert_day, int(now // DAY))

    def _own(self, watch: RegisteredWatch, now: float, era: str | None) -> int:
        """Today's alerts, less those from the half that this era's screeners have."""
        counts = self._on_day_of(watch, now)
        return counts.alerts_that_day - (0 if era is None else counts.screened_that_day.get(era, 0))

    def _on_day_of(self, watch: RegisteredWatch, time: float) -> _AlertCounts:
        counts, day = self._counts[watch.number], int(time // DAY)
        if counts.alert_day < day:
            counts.alert_day, counts.alerts_that_day, counts.screened_that_day = day, 0, {}
        return counts
