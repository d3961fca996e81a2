"""Who holds which request of a review or a study. A restart forgets it."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

LEASE_SECONDS = 600
TAB_LEASE_SECONDS = 90
"""A tab renews its lease, though only once a minute while it is in the background."""


class Holder(NamedTuple):
    """A reviewer, in one of their tabs or else through a program."""

    reviewer: str
    tab: str | None


class Leases:
    """Owns the leases, and knows which tabs are open."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._holders: dict[str, Holder] = {}
        self._until: dict[str, float] = {}
        self._open_until: dict[Holder, float] = {}
        self.has_had_tab = False

    @property
    def has_open_tab(self) -> bool:
        return max(self._open_until.values(), default=0) > self._clock()

    def holder(self, request_id: str) -> Holder | None:
        return self._holders[request_id] if self._until.get(request_id, 0) > self._clock() else None

    def grant(self, holder: Holder, request_ids: Iterable[str]) -> None:
        until = self._clock() + (LEASE_SECONDS if holder.tab is None else TAB_LEASE_SECONDS)
        for request_id in request_ids:
            self._holders[request_id], self._until[request_id] = holder, until
        if holder.tab is not None:
            self._open_until[holder], self.has_had_tab = until, True

    def give_back(self, request_id: str, reviewer: str | None) -> None:
        """After an undo, the request is with whoever answered it."""
        if (holder := self._holders.get(request_id)) and holder.reviewer == reviewer:
            self.grant(holder, [request_id])

    def release(self, holder: Holder) -> None:
        for request_id in [key for key, held in self._holders.items() if held == holder]:
            del self._holders[request_id], self._until[request_id]
        self._open_until.pop(holder, None)
