"""The team's open requests, and who has been handed which."""

from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from scalstream.review.blend import Richness, blended
from scalstream.review.calendar import Calendar
from scalstream.review.cases import Request, Ticket

_PASSED_OVER_TURNS = 10
_ABSENT_SECONDS = 86400


@dataclass(slots=True)
class QueueState:
    published: int = 0
    answered_turn: int = 0
    """The furthest that answers have come among the published requests."""
    consumer_seen: float | None = None
    """When a published request was last answered by someone who had not leased it."""
    answered_at: float | None = None
    lessees: dict[str, float] = field(default_factory=dict)
    """When each reviewer last asked for work over HTTP."""
    richness: Richness = field(default_factory=Richness)


class Queue:
    def __init__(self, state: QueueState, calendar: Calendar) -> None:
        self.state, self._calendar = state, calendar
        self._unpublished: dict[str, Ticket] = {}
        self._published: dict[str, Ticket] = {}

    def __len__(self) -> int:
        return len(self._unpublished) + len(self._published)

    @property
    def held_back(self) -> int:
        return len(self._unpublished)

    @property
    def backlog(self) -> int:
        """The requests that people have yet to come to."""
        return self.held_back + self._outstanding

    def add(self, ticket: Ticket) -> None:
        tickets = self._unpublished if ticket.request.turn is None else self._published
        tickets[ticket.request.id] = ticket

    def remove(self, request: Request) -> None:
        self._unpublished.pop(request.id, None)
        self._published.pop(request.id, None)

    def note_answer(self, request: Request, reviewer: str | None, now: float) -> None:
        self.state.answered_at = now
        if request.turn is not None and (reviewer is None or reviewer != request.leased_to):
            self.state.answered_turn = max(self.state.answered_turn, request.turn)
            self.state.consumer_seen = now

    def is_awaited(self, request: Request) -> bool:
        """False once it is closed, or answers have gone well past it. It may still be answered."""
        passed_over = request.turn is not None and (
            request.turn + _PASSED_OVER_TURNS <= self.state.answered_turn
        )
        return request.pending and not passed_over

    def room(self, most_outstanding: int) -> int:
        return max(min(most_outstanding - self._outstanding, self.held_back), 0)

    def publish(self, count: int, now: float, random: np.random.Generator) -> list[Ticket]:
        free = [t for t in self._unpublished.values() if t.request.leased_until <= now]
        chosen = list(islice(blended(free, self.state.richness, random), count))
        for ticket in chosen:
            self.state.published += 1
            ticket.request.turn = self.state.published
            self._published[ticket.request.id] = self._unpublished.pop(ticket.request.id)
        return chosen

    def lease(
        self, reviewer: str, count: int, now: float, until: float, random: np.random.Generator
    ) -> list[Ticket]:
        """The reviewer's own open leases, renewed, and then new ones up to `count`."""
        state = self.state
        state.lessees = {name: at for name, at in state.lessees.items() if self._is_recent(at, now)}
        state.lessees[reviewer] = now
        tickets = [*self._published.values(), *self._unpublished.values()]
        own = [
            t for t in tickets if t.request.leased_to == reviewer and t.request.leased_until > now
        ]
        own.sort(key=lambda ticket: ticket.request.leased_until)
        # What was published belongs to the topic's consumers, unless there are none.
        consumed = state.consumer_seen is not None and self._is_recent(state.consumer_seen, now)
        free = [
            Ticket(case, request)
            for case, request in tickets
            if request.leased_until <= now
            and not (consumed and request.turn is not None and self.is_awaited(request))
            and (len(state.lessees) == 1 or all(o.reviewer != reviewer for o in case.opinions))
        ]
        chosen = own[:count]
        chosen += islice(blended(free, state.richness, random), count - len(chosen))
        for place, (_, request) in enumerate(chosen):
            request.leased_to, request.leased_until = reviewer, until + place / 1000  # keeps order
        return chosen

    @property
    def _outstanding(self) -> int:
        return min(self.state.published - self.state.answered_turn, len(self._published))

    def _is_recent(self, then: float, now: float) -> bool:
        return now < self._calendar.after(then, _ABSENT_SECONDS)
