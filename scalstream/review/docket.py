"""A watch's cases, and the life of their requests."""

import heapq
from collections.abc import Iterable

from scalstream.messages import Label
from scalstream.review.cases import Case, Opinion, Request, Ticket


class Docket:
    def __init__(self, cases: Iterable[Case] = ()) -> None:
        self.by_fingerprint: dict[int, Case] = {}
        self.by_number: dict[int, Case] = {}
        self.by_request: dict[str, Ticket] = {}
        self.pending = 0
        self._by_document: dict[str, list[Ticket]] = {}
        self._expiries: list[tuple[float, str]] = []
        for case in sorted(cases, key=lambda case: case.number):
            self.file(case)

    def file(self, case: Case) -> None:
        self.by_fingerprint[case.fingerprint] = self.by_number[case.number] = case
        for request in case.requests:
            self._index(Ticket(case, request))

    def ask(self, ticket: Ticket) -> None:
        ticket.case.requests.append(ticket.request)
        self._index(ticket)

    def requests_for(self, document_id: str) -> list[Ticket]:
        return self._by_document.get(document_id, [])

    def answer(self, case: Case, request: Request | None, label: Label, now: float) -> bool:
        """Record a label, even a late one. False if it only repeats one that is on record."""
        judged = label.judged_at.timestamp() if label.judged_at else now
        opinion = Opinion(
            request.id if request else None, label.verdict, label.reviewer, judged, label.id
        )
        if _repeats(case, opinion, dated=label.judged_at is not None):
            return False
        case.add(opinion)
        if request is not None and label.verdict != "retract":
            self._close(request)
        return True

    def reopen(self, request: Request) -> None:
        request.pending = True
        self.pending += 1
        heapq.heappush(self._expiries, (request.expires, request.id))

    def extend(self, request: Request, expires: float) -> None:
        if expires > request.expires:
            request.expires = expires
            heapq.heappush(self._expiries, (expires, request.id))

    def expire(self, now: float) -> list[Ticket]:
        """Close the requests that have waited too long."""
        expired = []
        while self._expiries and self._expiries[0][0] <= now:
            ticket = self.by_request[heapq.heappop(self._expiries)[1]]
            if ticket.request.expires <= now and self._close(ticket.request):
                expired.append(ticket)
        return expired

    def _index(self, ticket: Ticket) -> None:
        request = ticket.request
        self.by_request[request.id] = ticket
        self._by_document.setdefault(request.document_id, []).append(ticket)
        if request.pending:
            self.reopen(request)

    def _close(self, request: Request) -> bool:
        was_pending, request.pending = request.pending, False
        self.pending -= was_pending
        return was_pending


def _repeats(case: Case, opinion: Opinion, dated: bool) -> bool:
    if opinion.label_id is not None:
        return any(given.label_id == opinion.label_id for given in case.opinions)
    if dated:
        return opinion in case.opinions
    own = [
        o for o in case.opinions if (o.request, o.reviewer) == (opinion.request, opinion.reviewer)
    ]
    return bool(own) and own[-1].verdict == opinion.verdict
