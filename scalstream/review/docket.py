"""A watch's cases, and the life of their requests."""

import heapq
from collections import Counter
from collections.abc import Iterable

from scalstream.messages import Label
from scalstream.review.cases import Case, Opinion, Request, Ticket


class Docket:
    def __init__(self, cases: Iterable[Case] = ()) -> None:
        self.by_fingerprint: dict[int, Case] = {}
        self.by_number: dict[int, Case] = {}
        self.by_request: dict[str, Ticket] = {}
        self.pending = 0
        self.answered: Counter[str | None] = Counter()
        """By reviewer, the verdicts and skips that stand on requests."""
        self.probes: list[Ticket] = []
        self.checked: dict[int, Case] = {}
        self._by_document: dict[str, list[Ticket]] = {}
        self._expiries: list[tuple[float, str]] = []
        for case in sorted(cases, key=lambda case: case.number):
            self.file(case)

    def file(self, case: Case) -> None:
        self.by_fingerprint[case.fingerprint] = self.by_number[case.number] = case
        self.answered.update(_answerers(case))
        for request in case.requests:
            self._index(Ticket(case, request))

    def ask(self, ticket: Ticket) -> None:
        ticket.case.requests.append(ticket.request)
        self._index(ticket)

    def requests_for(self, document_id: str) -> list[Ticket]:
        return self._by_document.get(document_id, [])

    def answer(self, case: Case, request: Request | None, label: Label, now: float) -> bool:
        """Record a label, even a late one. False if it only repeats one that is on record."""
        # An undated label is its sender's latest, even if an earlier one came from a fast clock.
        own = [given.judged for given in case.opinions if given.reviewer == label.reviewer]
        judged = label.judged_at.timestamp() if label.judged_at else max([now, *own])
        opinion = Opinion(
            request.id if request else None, label.verdict, label.reviewer, judged, label.id
        )
        if _repeats(case, opinion, dated=label.judged_at is not None):
            return False
        self.answered.subtract(_answerers(case))
        case.add(opinion)
        self.answered.update(_answerers(case))
        if request is not None and case.answers_to(request):
            self.close(request)
        return True

    def reopen(self, request: Request) -> None:
        request.pending = True
        self.pending += 1
        heapq.heappush(self._expiries, (request.expires, request.id))

    def close(self, request: Request) -> None:
        self.pending -= request.pending
        request.pending = False

    def expire(self, now: float) -> list[Ticket]:
        """Close the requests that have waited too long. `expires` may be put off at any time."""
        expired = []
        while self._expiries and self._expiries[0][0] <= now:
            ticket = self.by_request[heapq.heappop(self._expiries)[1]]
            request = ticket.request
            if request.pending and request.expires > now:
                heapq.heappush(self._expiries, (request.expires, request.id))
            elif request.pending:
                self.close(request)
                expired.append(ticket)
        return expired

    def _index(self, ticket: Ticket) -> None:
        request = ticket.request
        self.by_request[request.id] = ticket
        self._by_document.setdefault(request.document_id, []).append(ticket)
        if request.placing:
            self.probes.append(ticket)
        elif request.purpose == "check":
            self.checked[ticket.case.number] = ticket.case
        if request.pending:
            self.reopen(request)


def _answerers(case: Case) -> list[str | None]:
    return [given.reviewer for given in case.standing if given.request is not None]


def _repeats(case: Case, opinion: Opinion, dated: bool) -> bool:
    if opinion.label_id is not None:
        return any(given.label_id == opinion.label_id for given in case.opinions)
    if dated:
        return opinion in case.opinions
    own = [
        o for o in case.opinions if (o.request, o.reviewer) == (opinion.request, opinion.reviewer)
    ]
    return bool(own) and own[-1].verdict == opinion.verdict
