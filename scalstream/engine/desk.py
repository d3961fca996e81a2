"""Where questions go out to people: requests are made, published, leased and expired."""

from collections.abc import Mapping
from typing import Any

from scipy.special import expit

from scalstream.engine.context import Context, moment
from scalstream.engine.journal import Archive
from scalstream.engine.roster import Roster
from scalstream.engine.watcher import Watcher
from scalstream.estimation.cells import was_alerted
from scalstream.messages import LabelRequest
from scalstream.review.cases import Case, Purpose, Request, Ticket
from scalstream.review.queue import Queue, QueueState
from scalstream.sampling.reservoir import Held


class Desk:
    def __init__(self, context: Context, archive: Archive, roster: Roster) -> None:
        self._context, self._roster = context, roster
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
        """The text's case, which now names this document. It is opened if need be."""
        case = watcher.docket.by_fingerprint.get(fingerprint)
        if case is None:
            case = Case(self._context.number(), watcher.number, fingerprint, text, document_id)
            watcher.docket.file(case)
        case.document_id, case.fields = document_id, dict(fields) if fields else None
        return case

    def ask(self, watcher: Watcher, case: Case, purpose: Purpose, now: float) -> None:
        context = self._context
        request = Request(
            id=context.secret.name("request", case.number, len(case.requests)),
            document_id=case.document_id,
            purpose=purpose,
            expires=self._expiry(now),
            richness=float(expit(case.score)),
        )
        ticket = Ticket(case, request)
        watcher.docket.ask(ticket)
        self.queue.add(ticket)
        case.tracked = True
        watcher.save_case(case)
        watcher.ledger.requested[purpose] += 1
        account, by_the_clock = watcher.ledger.account, not context.settings.budget.label_share
        if by_the_clock and purpose in ("search", "audit"):
            account.loan += 1
        elif purpose != "audit":
            account.balance -= 1
        watcher.save()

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
            random = self._context.random("blend", self.queue.state.richness.served)
            tickets = self.queue.publish(room, now, random)
            self._context.journal.messages += [self._hand_out(ticket, now) for ticket in tickets]

    def lease(self, reviewer: str, count: int, now: float) -> list[LabelRequest]:
        until = now + self._context.settings.review.lease.total_seconds()
        random = self._context.random("blend", self.queue.state.richness.served)
        tickets = self.queue.lease(reviewer, count, now, until, random)
        return [self._hand_out(ticket, now) for ticket in tickets]

    def expire(self, watcher: Watcher, now: float) -> None:
        for case, request in watcher.docket.expire(now):
            self.queue.remove(request)
            if not case.opinions and not case.pending:
                case.tracked = False  # a later copy may be asked about
            watcher.save_case(case)
            watcher.ledger.expired += 1
            watcher.save()

    def _expiry(self, now: float) -> float:
        wait = self._context.settings.budget.request_expiry.total_seconds()
        return self._context.calendar.after(now, wait)

    def _hand_out(self, ticket: Ticket, now: float) -> LabelRequest:
        case, request = ticket
        watcher = self._roster.all[case.watch]
        request.revision = watcher.revision
        self._context.journal.save("case", case.number, case)
        # Counted from now, so that requests made together cannot be told by their deadline.
        watcher.docket.extend(request, self._expiry(now))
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
