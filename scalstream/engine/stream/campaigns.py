"""The campaigns that are going on."""

from collections.abc import Collection, Sequence

from scalstream.engine.state.context import Context
from scalstream.text.counts import count_and_sign
from scalstream.text.near_copies import QUIET_SECONDS, Campaign, CampaignFinder, twins_among

_MOST = 500


class Campaigns:
    """Owns the record of live campaigns, and this process's finder."""

    def __init__(self, context: Context) -> None:
        self._context, self._stored = context, context.records.table("campaign", Campaign)
        self._numbers = {campaign.name: number for number, campaign in self._stored.items()}
        self.finder = CampaignFinder()
        self.live = tuple(self._stored.values())
        """For a policy. It is made anew only when one begins, ends, doubles or grows stale."""

    def named(self, name: int) -> Campaign:
        return self._stored[self._numbers[name]]

    def add(self, seen: Sequence[Campaign], latest: float) -> dict[int, int]:
        """Returns the name on record for each that is. Two screeners may each have named one."""
        over = latest - QUIET_SECONDS
        ended = [n for n, each in self._stored.items() if each.latest < over]
        for number in ended:
            self._remove(number)
        strangers, names = [each for each in seen if each.name not in self._numbers], {}
        twins = twins_among(strangers, list(self._stored.values())) if strangers else {}
        for campaign in seen:
            name = twins.get(campaign.name, campaign.name)
            if name in self._numbers:
                old = self.named(name)
                members, time = max(old.members, campaign.members), max(old.latest, campaign.latest)
                self._stored.save(self._numbers[name], old._replace(members=members, latest=time))
            names[campaign.name] = name
        self._admit([each for each in strangers if each.name not in twins])
        names = {given: name for given, name in names.items() if name in self._numbers}
        if ended or self._is_news(names.values()):
            self.live = tuple(self._stored.values())
        return names

    def erase(self, fingerprints: Collection[int], texts: Sequence[str]) -> None:
        """End those whose name or signature comes from one of these texts."""
        key = self._context.secret.fingerprint_key
        signed = count_and_sign(texts, key)[1].astype("<u2") if texts else ()
        signatures = {signature.tobytes().hex() for signature in signed}
        for number, each in list(self._stored.items()):
            if each.name in fingerprints or each.signature in signatures:
                self._remove(number)
        # The finder has their signatures too, and would give one to the next campaign.
        self.finder, self.live = CampaignFinder(), tuple(self._stored.values())

    def _admit(self, new: list[Campaign]) -> None:
        """Once the record is full, only one twice the size of the smallest takes its place."""
        is_full = len(self._stored) + len(new) > _MOST
        smallest = sorted(self._stored, key=lambda n: -self._stored[n].members) if is_full else []
        for campaign in sorted(new, key=lambda each: -each.members):
            if len(self._stored) >= _MOST:
                if not smallest or campaign.members < 2 * self._stored[smallest[-1]].members:
                    return
                self._remove(smallest.pop())
            self._numbers[campaign.name] = self._context.number()
            self._stored.save(self._numbers[campaign.name], campaign)

    def _remove(self, number: int) -> None:
        del self._numbers[self._stored[number].name]
        self._stored.remove(number)

    def _is_news(self, names: Collection[int]) -> bool:
        told = {each.name: each for each in self.live} if names else {}
        return any(
            not (known := told.get(each.name))
            or each.members > 2 * known.members
            or each.latest > known.latest + QUIET_SECONDS / 24
            for each in map(self.named, names)
        )
