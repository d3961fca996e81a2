"""What each watch has seen of the live campaigns."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from scalstream.engine.screening.members import Alerting, KnownCampaigns, added
from scalstream.engine.state.context import Context
from scalstream.engine.watches.registry import RegisteredWatch
from scalstream.text.near_copies import Campaign

_FEWEST_OF_EACH = 2
_LEAST_SHARE = 0.15
"""Of its verdicts. With so many of each kind, a campaign is a template and not one message."""
_NONE = KnownCampaigns({}, None)


@dataclass(slots=True)
class _Seen:
    """One watch's records, by the campaigns' names."""

    campaign_alerts: dict[int, tuple[int, float]] = field(default_factory=dict)
    campaign_verdicts: dict[int, list[int]] = field(default_factory=dict)
    """Not relevant, and relevant."""


class WatchCampaigns:
    """Owns each watch's counts of alerts and verdicts by campaign."""

    def __init__(self, context: Context) -> None:
        self._seen = context.records.part("ledger", _Seen)
        self._known: dict[int, KnownCampaigns] = {}
        self._live: Sequence[Campaign] | None = None

    def known(self, watch: RegisteredWatch) -> KnownCampaigns:
        """The same object until something changes, so that screeners are not sent it again."""
        if not watch.settings.campaigns:
            return _NONE
        if watch.number not in self._known:
            seen = self._seen[watch.number]
            mixed = tuple(
                name
                for name, verdicts in seen.campaign_verdicts.items()
                if min(verdicts) >= max(_FEWEST_OF_EACH, _LEAST_SHARE * sum(verdicts))
            )
            self._known[watch.number] = KnownCampaigns(seen.campaign_alerts, mixed)
        return self._known[watch.number]

    def add_alerts(self, watch: RegisteredWatch, alerting: Alerting) -> set[int]:
        """Returns the campaigns that have not alerted on this watch before."""
        seen = self._seen[watch.number]
        new = alerting.keys() - seen.campaign_alerts.keys()
        if alerting:
            seen.campaign_alerts = added(seen.campaign_alerts, alerting)
            self._known.pop(watch.number, None)
        return new

    def change_verdict(
        self, watch: RegisteredWatch, campaign: int, old: bool | None, new: bool | None
    ) -> None:
        if campaign and old != new:
            verdicts = self._seen[watch.number].campaign_verdicts.setdefault(campaign, [0, 0])
            for verdict, by in ((old, -1), (new, 1)):
                if verdict is not None:
                    verdicts[verdict] = max(verdicts[verdict] + by, 0)
            self._known.pop(watch.number, None)

    def keep_only(self, live: Sequence[Campaign]) -> None:
        if live is self._live:
            return
        self._live, self._known, names = live, {}, {campaign.name for campaign in live}
        for seen in self._seen.values():
            seen.campaign_alerts = {n: v for n, v in seen.campaign_alerts.items() if n in names}
            seen.campaign_verdicts = {n: v for n, v in seen.campaign_verdicts.items() if n in names}
