"""Where questions go out to people: requests are made, published, leased and expired."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from scipy.special import expit

from scalstream.engine.context import Context, moment
from scalstream.engine.journal import Archive
from scalstream.engine.probing import Probing
from scalstream.engine.roster import Roster
from scalstream.engine.watcher import Watcher
from scalstream.estimation.cells import was_alerted
from scalstream.messages import LabelRequest
from scalstream.review.cases import Case, Placing, Purpose, Request, Ticket
from scalstream.review.queue import Queue, QueueState, Reader
from scalstream.sampling.reservoir import Held


class Desk:
    def __init__(self, context: Context, archive: Archive, roster: Roster) -> None:
        self._context, self._roster = context, roster
        self._probing = Probing(context, roster)
        self.queue = Queue(archive.take("queue", QueueState).get(0, QueueState()), context.calendar)
        for watcher in roster.all.values():
            for ticket in watcher.docket.by_request.values():
                if ticket.request.pending:
                    self.queue.add(ticket)

    def case_for(
        self,
        watcher: Watcher,
        fingerprint: int,
        text: str,
        document_id: str,
        fields: Mapping[str, Any] | None = None,
    ) -> Case:
        """The text's case, which now shows this document. It is opened if need be."""
        case = watcher.docket.by_fingerprint.get(fingerprint)
        if case is None:
            case = Case(self._context.number(), watcher.number, fingerprint, text, document_id)
            watcher.docket.file(case)
        case.document_id, case.text = document_id, text
        case.fields = dict(fields) if fields else None
        return case

    def ask(
        self,
        watcher: Watcher,
        case: Case,
        purpose: Purpose,
        now: float,
        placing: Placing | None = None,
    ) -> Ticket:
        context = self._context
        request = Request(
            id=context.secret.name("request", case.number, len(case.requests)),
            document_id=case.document_id,
            purpose=purpose,
            expires=self._expiry(now),
            richness=float(expit(case.score)),
            made=now,
            placing=placing,
        )
        ticket = Ticket(case, request)
        watcher.docket.ask(ticket)
        self.queue.add(ticket)
        case.tracked = True
        watcher.save_case(case)
        watcher.ledger.requested[purpose] = watcher.ledger.requested.get(purpose, 0) + 1
        account, by_the_clock = watcher.ledger.account, not context.settings.budget.label_share
        if by_the_clock and purpose in ("search", "audit"):
            account.loan += 1
        elif purpose != "audit":
            account.balance -= 1
        watcher.save()
        return ticket

    def ask_about(
        self, watcher: Watcher, held: Held, score: float, purpose: Purpose, now: float
    ) -> Case:
        case = self.case_for(watcher, held.fingerprint, held.text, held.id, held.fields)
        case.score, case.alerted = score, was_alerted(held.cell_for(watcher.number) or 0)
        self.ask(watcher, case, purpose, now)
        return case

    def is_awaited(self, case: Case) -> bool:
        return any(map(self.queue.is_awaited, case.requests))

    def publish(self, now: float) -> None:
        if room := self.queue.room(self._context.settings.review.outstanding):
            state = self.queue.state
            read = self.queue.has_consumers(now)
            probes = self._probes(state.topic, None, None, now) if read else ()
            tickets = self.queue.publish(room, now, self._random(), probes)
            self._context.journal.messages += [self._hand_out(ticket, now) for ticket in tickets]

    def lease(self, reviewer: str, count: int, watch: str | None, now: float) -> list[LabelRequest]:
        """Raises KeyError for an unknown watch."""
        only = None if watch is None else self._roster.live[watch].number
        reader = self.queue.admit(reviewer, now, self._lease_seconds)
        probes = self._probes(reader, reviewer, only, now)
        until = now + self._lease_seconds
        tickets = self.queue.lease(reviewer, count, only, now, until, self._random(), probes)
        return [self._hand_out(ticket, now) for ticket in tickets]

    def give_back(self, ticket: Ticket, reviewer: str | None, now: float) -> None:
        """After an undo, the question is open again and in the same hands."""
        request = ticket.request
        request.expires = max(request.expires, self._expiry(now))
        request.leased_to = reviewer or request.leased_to
        request.leased_until = now + self._lease_seconds
        self._roster.all[ticket.case.watch].docket.reopen(request)
        self.queue.add(ticket)

    def workload(self, reviewer: str, now: float) -> tuple[int, int]:
        answered = sum(w.docket.answered[reviewer] for w in self._roster.live.values())
        return answered, self.queue.waiting_for(reviewer, now)

    def expire(self, watcher: Watcher, now: float) -> None:
        self._lapse(watcher, self.queue.abandoned_probes(watcher.number, now))
        self._lapse(watcher, watcher.docket.expire(now))

    def give_up_on(self, watcher: Watcher, case: Case) -> None:
        """Let its open requests expire now."""
        tickets = [Ticket(case, r) for r in case.requests if r.pending and not r.placing]
        self._lapse(watcher, tickets)

    def _lapse(self, watcher: Watcher, tickets: list[Ticket]) -> None:
        for case, request in tickets:
            watcher.docket.close(request)
            self.queue.remove(request)
            if not case.opinions and not case.pending:
                case.tracked = False  # a later copy may be asked about
            watcher.save_case(case)
            watcher.ledger.expired += 1
            watcher.save()

    @property
    def _lease_seconds(self) -> float:
        return self._context.settings.review.lease.total_seconds()

    def _random(self) -> np.random.Generator:
        state = self.queue.state
        return self._context.random("blend", state.published, state.leased)

    def _probes(
        self, reader: Reader, reviewer: str | None, watch: int | None, now: float
    ) -> Iterator[Ticket]:
        """Each is asked for only as it is taken, so that a reviewer who leaves wastes few."""
        for watcher, case, placing in self._probing.stretch_for(reader, reviewer, watch, now):
            yield self.ask(watcher, case, "probe", now, placing)

    def _expiry(self, now: float) -> float:
        wait = self._context.settings.budget.request_expiry.total_seconds()
        return self._context.calendar.after(now, wait)

    def _hand_out(self, ticket: Ticket, now: float) -> LabelRequest:
        case, request = ticket
        watcher = self._roster.all[case.watch]
        request.revision = watcher.revision
        self._context.journal.save("case", case.number, case)
        # Counted from now, so that requests made together cannot be told by their deadline.
        request.expires = max(request.expires, self._expiry(now))
        return LabelRequest(
            id=request.id,
            time=moment(now),
            watch=watcher.watch.name,
            watch_revision=watcher.revision,
            document_id=request.document_id,
            text=case.text,
            expires_at=moment(request.expires),
            guidance=watcher.watch.guidance or watcher.watch.query,
            fields=case.fields or {},
        )
