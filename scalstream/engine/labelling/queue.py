"""The team's open requests, and who has been handed which."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice

import numpy as np

from scalstream.engine.budget.calendar import Calendar
from scalstream.engine.labelling.blend import Richness, blended
from scalstream.engine.labelling.cases import Case, Request, Ticket
from scalstream.engine.labelling.probes import Stretch
from scalstream.engine.state.context import Context
from scalstream.messages import Tab

_PASSED_OVER_TURNS = 10
_ABSENT_SECONDS = 86400
_FRESH_IN_MIND_SECONDS = 3600


@dataclass(slots=True)
class Recipient:
    """Someone who sees requests in order: a reviewer with leases, or the topic's consumers."""

    seen: float | None = None
    """When they last asked for a lease, or answered a published request without one."""
    richness: Richness = field(default_factory=Richness)
    stretch: Stretch | None = None


@dataclass(slots=True)
class QueueState:
    """What is stored of the queue. Its requests are stored in their cases."""

    published: int = 0
    leased: int = 0
    answered_turn: int = 0
    """The furthest that answers have come among the published requests."""
    answered_at: float | None = None
    topic: Recipient = field(default_factory=Recipient)
    reviewers: dict[str, Recipient] = field(default_factory=dict)


class Queue:
    """Owns the order of the open requests: each one's turn on the topic, and its lease."""

    def __init__(self, context: Context, calendar: Calendar) -> None:
        self.state, self._calendar = context.records.part("queue", QueueState)[0], calendar
        self._cases = context.records.table("case", Case)
        self._lease_seconds = context.settings.review.lease.total_seconds()
        self._unpublished: dict[str, Ticket] = {}
        self._published: dict[str, Ticket] = {}
        self._private: dict[str, Ticket] = {}
        """Leased probes. They mean nothing out of their stretch, so nobody else gets them."""
        for case in sorted(self._cases.values(), key=lambda case: case.watch):
            for request in case.requests:
                if request.pending:
                    self.add(Ticket(case, request))

    @property
    def recipients(self) -> list[Recipient]:
        return [self.state.topic, *self.state.reviewers.values()]

    @property
    def held_back(self) -> int:
        return len(self._unpublished)

    @property
    def backlog(self) -> int:
        """The requests that people have yet to come to."""
        return self.held_back + self._outstanding

    def add(self, ticket: Ticket) -> None:
        request = ticket.request
        if request.turn is not None:
            self._published[request.id] = ticket
        else:
            (self._private if request.placing else self._unpublished)[request.id] = ticket

    def remove(self, request: Request) -> None:
        for tickets in (self._unpublished, self._published, self._private):
            tickets.pop(request.id, None)

    def note_answer(
        self, request: Request, reviewer: str | None, in_person: bool, now: float
    ) -> None:
        """`in_person` is for a connector, which leases under one name and answers under many."""
        self.state.answered_at = now
        by_lease = request.leased_to is not None and (in_person or reviewer == request.leased_to)
        if request.turn is not None and not by_lease:
            self.state.answered_turn = max(self.state.answered_turn, request.turn)
            self.state.topic.seen = now
        if not request.pending:
            self.remove(request)

    def is_awaited(self, request: Request) -> bool:
        """False once it is closed, or answers have gone well past it. It may still be answered."""
        passed_over = request.turn is not None and (
            request.turn + _PASSED_OVER_TURNS <= self.state.answered_turn
        )
        return request.pending and not passed_over and not request.placing

    def has_consumers(self, now: float) -> bool:
        return self._is_present(self.state.topic, now)

    def room(self, most_outstanding: int) -> int:
        return max(most_outstanding - self._outstanding, 0) if self._unpublished else 0

    def publish(
        self, count: int, now: float, random: np.random.Generator, probes: Iterable[Ticket]
    ) -> list[Ticket]:
        free = [ticket for ticket in self._unpublished.values() if not _is_held(ticket, now)]
        chosen = list(islice(_in_order(self.state.topic, probes, [free], random), count))
        for ticket in chosen:
            self.remove(ticket.request)
            self.state.published += 1
            ticket.request.turn = self.state.published
            self.add(ticket)
            self._cases.save(ticket.case.number, ticket.case)
        return chosen

    def admit(self, reviewer: str, now: float) -> Recipient:
        """Note that the reviewer is at work. This comes before each lease."""
        state = self.state
        state.reviewers = {n: r for n, r in state.reviewers.items() if self._is_present(r, now)}
        recipient = state.reviewers.setdefault(
            reviewer, Recipient(now, replace(state.topic.richness))
        )
        if now - (recipient.seen or 0) >= self._lease_seconds:
            recipient.stretch = None
        recipient.seen = now
        return recipient

    def lease(
        self,
        reviewer: str,
        count: int,
        watch: int | None,
        now: float,
        random: np.random.Generator,
        probes: Iterable[Ticket],
        tab: Tab | None,
    ) -> list[Ticket]:
        """The tab's own open leases, renewed, and then new ones up to `count`."""
        tickets = [t for t in self._open_to(reviewer, now) if watch in (None, t.case.watch)]
        showing = tab.showing if tab else None
        own = [
            ticket
            for ticket in tickets
            if _is_own(ticket.request, reviewer, tab, now)
            or (ticket.request.id == showing and not _is_held(ticket, now))
        ]
        chosen = sorted(own, key=lambda t: (t.request.id != showing, t.request.lease_turn))[:count]
        free = {t.case.number: t for t in reversed(tickets) if not _is_held(t, now)}
        for ticket in chosen:
            free.pop(ticket.case.number, None)
        fresh, familiar = list[Ticket](), list[Ticket]()
        for ticket in free.values():
            judged = [given.judged for given in ticket.case.opinions if given.reviewer == reviewer]
            just_seen = judged and now - max(judged) < _FRESH_IN_MIND_SECONDS
            (familiar if just_seen else fresh).append(ticket)
        new = _in_order(self.state.reviewers[reviewer], probes, [fresh, familiar], random)
        for ticket in islice(new, count - len(chosen)):
            self.state.leased += 1
            ticket.request.lease_turn = self.state.leased
            chosen.append(ticket)
        for ticket in chosen:
            ticket.request.leased_tab = tab.id if tab else None
            self._set_lease(ticket, reviewer, now + self._lease_seconds)
        return chosen

    def release(self, reviewer: str, tab: Tab | None, now: float) -> None:
        for ticket in self._open_to(reviewer, now):
            if _is_own(ticket.request, reviewer, tab, now):
                self._set_lease(ticket, reviewer, 0)

    def give_back(self, ticket: Ticket, reviewer: str | None, now: float) -> None:
        self._set_lease(ticket, reviewer or ticket.request.leased_to, now + self._lease_seconds)
        self.add(ticket)

    def turn_back(self, seconds: float) -> None:
        for tickets in (self._unpublished, self._published, self._private):
            for ticket in tickets.values():
                until = max(ticket.request.leased_until - seconds, 0)
                self._set_lease(ticket, ticket.request.leased_to, until)

    def waiting_for(self, reviewer: str, watch: int | None, now: float) -> int:
        """The texts that the reviewer holds, or could be handed now."""
        tickets = (t for t in self._open_to(reviewer, now) if watch in (None, t.case.watch))
        mine = (t for t in tickets if _holder(t.request, now) == reviewer or not _is_held(t, now))
        return len({ticket.case.number for ticket in mine})

    def abandoned_probes(self, watch: int, now: float) -> list[Ticket]:
        mine = (ticket for ticket in self._private.values() if ticket.case.watch == watch)
        return [ticket for ticket in mine if ticket.request.leased_until <= now]

    def _set_lease(self, ticket: Ticket, reviewer: str | None, until: float) -> None:
        ticket.request.leased_to, ticket.request.leased_until = reviewer, until
        self._cases.save(ticket.case.number, ticket.case)

    def _open_to(self, reviewer: str, now: float) -> Iterator[Ticket]:
        """What the reviewer holds, or may be handed once nobody else holds it."""
        consumed = self.has_consumers(now)
        team = {
            n for n, recipient in self.state.reviewers.items() if self._is_present(recipient, now)
        }
        for tickets in (self._published, self._unpublished, self._private):
            for ticket in tickets.values():
                case, request = ticket
                if _holder(request, now) == reviewer:
                    yield ticket
                # What was published belongs to the topic's consumers, unless there are none.
                elif not request.placing and not (
                    consumed and request.turn is not None and self.is_awaited(request)
                ):
                    # A second opinion is someone else's, as long as there is someone else.
                    heard = {given.reviewer for given in case.standing} if case.opinions else ()
                    if reviewer not in heard or team.issubset(heard):
                        yield ticket

    @property
    def _outstanding(self) -> int:
        return min(self.state.published - self.state.answered_turn, len(self._published))

    def _is_present(self, recipient: Recipient, now: float) -> bool:
        return recipient.seen is not None and now < self._calendar.after(
            recipient.seen, _ABSENT_SECONDS
        )


def _holder(request: Request, now: float) -> str | None:
    return request.leased_to if request.leased_until > now else None


def _is_own(request: Request, reviewer: str, tab: Tab | None, now: float) -> bool:
    return _holder(request, now) == reviewer and request.leased_tab == (tab.id if tab else None)


def _is_held(ticket: Ticket, now: float) -> bool:
    """Whether anyone has its text before them, under this request or another."""
    return any(request.pending and request.leased_until > now for request in ticket.case.requests)


def _in_order(
    recipient: Recipient,
    probes: Iterable[Ticket],
    pools: list[list[Ticket]],
    random: np.random.Generator,
) -> Iterator[Ticket]:
    """Probes begin only while there is real work, and then run unbroken."""
    blends = (blended(pool, recipient.richness, random) for pool in pools)
    return chain(probes if recipient.stretch or any(pools) else (), *blends)
