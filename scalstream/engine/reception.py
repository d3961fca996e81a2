"""What reviewers who come in person need: one watch's requests, and labels taken all or none."""

from collections.abc import Sequence
from copy import copy

from scalstream.engine.changes import LabelRejectedError
from scalstream.engine.context import Context
from scalstream.engine.desk import Desk
from scalstream.engine.holdings import Holdings
from scalstream.engine.roster import Roster
from scalstream.engine.verdicts import Verdicts
from scalstream.messages import Label, LabelRequest
from scalstream.review.cases import Request
from scalstream.review.queue import Queue


class Reception:
    def __init__(
        self, context: Context, roster: Roster, holdings: Holdings, desk: Desk, verdicts: Verdicts
    ) -> None:
        self._context, self._roster, self._holdings = context, roster, holdings
        self._desk, self._verdicts = desk, verdicts

    @property
    def waiting(self) -> int:
        return len(self._desk.queue)

    def lease(self, reviewer: str, count: int, watch: str, now: float) -> list[LabelRequest]:
        """From one watch alone. Raises KeyError for an unknown one."""
        narrowed = copy(self._desk)
        narrowed.queue = Queue(self._desk.queue.state, self._context.calendar)
        for ticket in self._roster.live[watch].docket.by_request.values():
            if ticket.request.pending:
                narrowed.queue.add(ticket)
        return narrowed.lease(reviewer, count, now)

    def submit(self, labels: Sequence[Label], now: float) -> None:
        """Raises LabelRejectedError before any is taken."""
        requests = [self._check(label) for label in labels]
        for label, request in zip(labels, requests, strict=True):
            # A connector leases under its own name and answers under each person's. The queue
            # would take those answers for a topic's consumer's, and keep requests back for it.
            undoes_another = request and request.pending and label.verdict == "retract"
            if request and request.leased_to and label.reviewer and not undoes_another:
                request.leased_to = label.reviewer
            self._verdicts.take(label, now)

    def answered_by(self, reviewer: str) -> int:
        """The requests on which this reviewer's verdict or skip stands."""
        own = [
            opinion
            for watcher in self._roster.live.values()
            for case in watcher.docket.by_number.values()
            for opinion in case.opinions
            if opinion.reviewer == reviewer and opinion.request
        ]
        latest = {o.request: o.verdict for o in sorted(own, key=lambda opinion: opinion.judged)}
        return sum(verdict != "retract" for verdict in latest.values())

    def _check(self, label: Label) -> Request | None:
        """The request, if the label gives its id."""
        if label.request_id is not None:
            for watcher in self._roster.all.values():
                if ticket := watcher.docket.by_request.get(label.request_id):
                    return ticket.request
            raise LabelRejectedError("unknown_request", "no request has this request_id")
        if label.watch not in self._roster.live:
            raise LabelRejectedError("unknown_watch", "no watch has this name")
        if label.text is None:
            document_id = label.document_id or ""
            tickets = self._roster.live[label.watch].docket.requests_for(document_id)
            if len({ticket.case.number for ticket in tickets}) > 1:
                raise LabelRejectedError(
                    "ambiguous_document", "several texts have this document_id; give request_id"
                )
            if not tickets and not self._holdings.named(document_id):
                raise LabelRejectedError(
                    "unknown_document", "no stored document has this document_id; add its text"
                )
        return None
