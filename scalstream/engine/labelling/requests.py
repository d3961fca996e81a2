"""Where questions go out to people: requests are made, published, leased and expired."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from scalstream.engine.budget.labels import LabelBudget, Purpose
from scalstream.engine.labelling.cases import Case, ProbePlace, Request, Score, Ticket
from scalstream.engine.labelling.probe_schedule import ProbeSchedule
from scalstream.engine.labelling.queue import Queue, Recipient
from scalstream.engine.labelling.watch_cases import AllCases
from scalstream.engine.state.context import Context, moment
from scalstream.engine.watches.registry import RegisteredWatch, WatchRegistry
from scalstream.estimation.cells import was_alerted
from scalstream.messages import LabelRequest, Tab
from scalstream.sampling.sampled import SampledDocument


@dataclass(slots=True)
class _Expired:
    """How many of a watch's requests went unanswered."""

    expired: int = 0


class LabelRequests:
    """Makes, hands out and expires requests, and charges the budget. Owns the count of expired."""

    def __init__(
        self,
        context: Context,
        watches: WatchRegistry,
        budget: LabelBudget,
        cases: AllCases,
        probes: ProbeSchedule,
    ) -> None:
        self._context, self._watches, self._budget = context, watches, budget
        self._cases, self._probes = cases, probes
        self._expired = context.records.part("ledger", _Expired)
        self.queue = Queue(context, budget.calendar)

    def expired(self, watch: RegisteredWatch) -> int:
        return self._expired[watch.number].expired

    def is_awaited(self, case: Case) -> bool:
        return any(map(self.queue.is_awaited, case.requests))

    def workload(self, reviewer: str, watch: str | None, now: float) -> tuple[int, int]:
        only = None if watch is None else self._watches.named(watch).number
        numbers = [each.number for each in self._watches.live.values()] if only is None else [only]
        answered = sum(self._cases[number].answered(reviewer) for number in numbers)
        return answered, self.queue.waiting_for(reviewer, only, now)

    def ask(
        self, case: Case, purpose: Purpose, now: float, placing: ProbePlace | None = None
    ) -> Ticket:
        request = Request(
            id=self._context.message_id("request", case.number, len(case.requests)),
            document_id=case.document_id,
            purpose=purpose,
            expires=self._expiry(now),
            richness=float(expit(case.score)),
            made=now,
            placing=placing,
        )
        ticket = Ticket(case, request)
        self._cases[case.watch].add_request(ticket)
        self.queue.add(ticket)
        self._budget.charge(self._watches.all[case.watch], purpose)
        return ticket

    def ask_about(
        self, watch: int, sampled: SampledDocument, score: Score, purpose: Purpose, now: float
    ) -> Case:
        alerted = was_alerted(sampled.cell_for(watch) or 0)
        case = self._cases[watch].open(sampled.fingerprint, sampled.document, score, alerted)
        return self.ask(case, purpose, now).case

    def publish(self, now: float) -> None:
        if room := self.queue.room(self._context.settings.review.outstanding):
            read = self.queue.has_consumers(now)
            probes = self._probes_for(self.queue.state.topic, None, None, now) if read else ()
            tickets = self.queue.publish(room, now, self._random(), probes)
            self._context.send(*[self._hand_out(ticket, now) for ticket in tickets])

    def lease(
        self, reviewer: str, count: int, watch: str | None, now: float, tab: Tab | None
    ) -> list[LabelRequest]:
        if not count:
            self.queue.release(reviewer, tab, now)
            return []
        only = None if watch is None else self._watches.named(watch).number
        probes = self._probes_for(self.queue.admit(reviewer, now), reviewer, only, now)
        tickets = self.queue.lease(reviewer, count, only, now, self._random(), probes, tab)
        return [self._hand_out(ticket, now) for ticket in tickets]

    def reopen(self, ticket: Ticket, reviewer: str | None, now: float) -> None:
        """After an undo, the question is open again and with the same reviewer."""
        self._cases[ticket.case.watch].reopen(ticket, self._expiry(now))
        self.queue.give_back(ticket, reviewer, now)

    def expire(self, watch: RegisteredWatch, now: float) -> None:
        self._close_unanswered(self.queue.abandoned_probes(watch.number, now))
        self._close_unanswered(self._cases[watch.number].overdue(now))

    def give_up_on(self, case: Case) -> None:
        """Let its open requests expire now."""
        self._close_unanswered(
            [Ticket(case, r) for r in case.requests if r.pending and not r.placing]
        )

    def withdraw_checks(self, case: Case) -> None:
        """Nobody need give a second opinion on a verdict that is gone."""
        for request in case.requests:
            if request.pending and request.purpose == "check":
                self._cases[case.watch].withdraw(Ticket(case, request))
                self.queue.remove(request)

    def _close_unanswered(self, tickets: list[Ticket]) -> None:
        for ticket in tickets:
            self._cases[ticket.case.watch].close_unanswered(ticket)
            self.queue.remove(ticket.request)
            self._expired[ticket.case.watch].expired += 1

    def _random(self) -> np.random.Generator:
        return self._context.random("blend", self.queue.state.published, self.queue.state.leased)

    def _probes_for(
        self, recipient: Recipient, reviewer: str | None, watch: int | None, now: float
    ) -> Iterator[Ticket]:
        """Each is asked for only as it is handed out, so a reviewer who leaves wastes few."""
        for case, placing in self._probes.stretch_for(recipient, reviewer, watch, now):
            yield self.ask(case, "probe", now, placing)

    def _expiry(self, now: float) -> float:
        wait = self._context.settings.budget.request_expiry.total_seconds()
        return self._budget.calendar.after(now, wait)

    def _hand_out(self, ticket: Ticket, now: float) -> LabelRequest:
        case, request = ticket
        watch = self._watches.all[case.watch]
        # Counted from now, so that requests made together cannot be told by their deadline.
        self._cases[case.watch].hand_out(ticket, watch.revision, self._expiry(now))
        return LabelRequest(
            id=request.id,
            time=moment(now),
            watch=watch.settings.name,
            watch_revision=watch.revision,
            document_id=request.document_id,
            text=case.text,
            expires_at=moment(request.expires),
            guidance=watch.settings.guidance or watch.settings.query,
            fields=case.fields or {},
        )
