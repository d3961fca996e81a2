"""The campaigns that are going on."""

from collections.abc import Sequence

from scalstream.engine.state.context import Context
from scalstream.text.near_copies import QUIET_SECONDS, Campaign, CampaignFinder, are_alike

_MOST = 500


class Campaigns:
    """Owns the record of live campaigns, and this process's finder."""

    def __init__(self, context: Context) -> None:
        self._context, self._stored = context, context.records.table("campaign", Campaign)
        self._numbers = {campaign.name: number for number, campaign in self._stored.items()}
        self.finder = CampaignFinder()
        self.live = tuple(self._stored.values())
        """For a policy. It is made anew only when one begins, ends, doubles or grows stale."""

    def add(self, seen: Sequence[Campaign], latest: float) -> list[Campaign]:
        """Returns them as they are on record. Two screeners may each have named the same one."""
        told, recorded = {each.name: each for each in self.live} if seen else {}, []
        for campaign in seen:
            number = self._numbers.get(campaign.name) or self._twin_of(campaign)
            old = self._stored.get(number := number or self._context.number(), campaign)
            members, time = max(old.members, campaign.members), max(old.latest, campaign.latest)
            self._stored.save(number, old._replace(members=members, latest=time))
            self._numbers[old.name] = number
            recorded.append(self._stored[number])
        is_news = any(
            not (known := told.get(each.name))
            or each.members > 2 * known.members
            or each.latest > known.latest + QUIET_SECONDS / 24
            for each in recorded
        )
        if self._drop_ended(latest) or is_news:
            self.live = tuple(self._stored.values())
        return recorded

    def _twin_of(self, campaign: Campaign) -> int | None:
        return next((n for n, each in self._stored.items() if are_alike(each, campaign)), None)

    def _drop_ended(self, latest: float) -> bool:
        by_age = sorted(self._stored, key=lambda number: -self._stored[number].latest)
        quiet = [n for n in by_age[:_MOST] if latest - self._stored[n].latest > QUIET_SECONDS]
        for number in (ended := quiet + by_age[_MOST:]):
            del self._numbers[self._stored[number].name]
            self._stored.remove(number)
        return bool(ended)
