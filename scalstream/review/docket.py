"""A watch's cases, and the life of their requests."""

import heapq
from collections.abc import Iterable

from scalstream.messages import Label
from scalstream.review.cases import Case, Opinion, Request


class Docket:
    def __init__(self, cases: Iterable[Case] = ()) -> None:
        self.by_fingerprint: dict[int, Case] = {}
        self.by_number: dict[int, Case] = {}
        self.by_request: dict[str, Case] = {}
        self.pending = 0
        self._by_document: dict[str, list[tuple[Case, Request]]] = {}
        self._expiries: list[tuple[float, str]] = []
        for case in sorted(cases, key=lambda case: case.number):
            self.file(case)

    def file(self, case: Case) -> None:
        self.by_fingerprint[case.fingerprint] = self.by_number[case.number] = case
        for request in case.requests:
            self._index(case, request)

    def ask(self, case: Case, request: Request) -> None:
        case.requests.append(request)
        self._index(case, request)

    def requests_for(self, document_id: str) -> list[tuple[Case, Request]]:
        return self._by_document.get(document_id, [])

    def answer(self, case: Case, request: Request | None, label: Label, now: float) -> bool:
        """Record a label, even a late one. False if it only repeats one that is on record."""
        judged = label.judged_at.timestamp() if label.judged_at else now
        opinion = Opinion(request and request.id, label.verdict, label.reviewer, judged, label.id)
        if _repeats(case, opinion, dated=label.judged_at is not None):
            return False
        case.add(opinion)
        if request is not None and label.verdict != "retract":
            self._close(request)
        return True

    def expire(self, now: float) -> list[Case]:
        """Close the requests that have waited too long, and return a case for each."""
        expired = []
        while self._expiries and self._expiries[0][0] <= now:
            request_id = heapq.heappop(self._expiries)[1]
            case = self.by_request[request_id]
            if self._close(next(r for r in case.requests if r.id == request_id)):
                expired.append(case)
        return expired

    def _index(self, case: Case, request: Request) -> None:
        self.by_request[request.id] = case
        self._by_document.setdefault(request.document_id, []).append((case, request))
        if request.pending:
            self.pending += 1
            heapq.heappush(self._expiries, (request.expires, request.id))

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
