"""Where answers come in: a label is matched to its case, and all that rests on it follows."""

from collections.abc import Sequence
from typing import NamedTuple

from scipy.special import expit

from scalstream.engine.changes import LabelRejectedError
from scalstream.engine.context import Context
from scalstream.engine.desk import Desk
from scalstream.engine.holdings import Holdings
from scalstream.engine.roster import Roster
from scalstream.engine.watcher import Watcher
from scalstream.estimation.drift import surprise
from scalstream.messages import Alert, Label
from scalstream.review.cases import Case, Ticket
from scalstream.review.checks import wants_opinion
from scalstream.text.counts import count_words


class _Unasked(NamedTuple):
    """What a volunteered label is about."""

    fingerprint: int
    text: str
    document_id: str


class Verdicts:
    def __init__(self, context: Context, roster: Roster, holdings: Holdings, desk: Desk) -> None:
        self._context, self._roster, self._holdings, self._desk = context, roster, holdings, desk

    def take_all(self, labels: Sequence[Label], now: float) -> None:
        """Labels that came the way leases do. Raises LabelRejectedError before any is taken."""
        for label in labels:
            self._subject_of(label)
        for label in labels:
            self.take(label, now, in_person=True)

    def take(self, label: Label, now: float, in_person: bool = False) -> None:
        watcher, subject = self._subject_of(label)
        case, request = (
            subject if isinstance(subject, Ticket) else (self._case(watcher, subject), None)
        )
        verdict, lesson = case.verdict, case.lesson
        was_answered = request is not None and bool(case.answers_to(request))
        if not watcher.docket.answer(case, request, label, now):
            return
        watcher.ledger.received += 1
        if request is not None:
            case.tracked = True
            self._desk.queue.note_answer(request, label.reviewer, in_person, now)
            # An undo on the page puts the question back; nothing can be put back on a topic.
            undone = was_answered and not case.answers_to(request)
            if undone and request.leased_to and not watcher.definition.retired:
                self._desk.give_back(Ticket(case, request), label.reviewer, now)
        watcher.save_case(case)
        watcher.save()
        if case.lesson != lesson:
            watcher.relearn(case, lesson)
        if request is None or request.placing or watcher.definition.retired or watcher.watch.paused:
            return
        lot = self._context.secret.fraction("check", case.number)
        if self._context.settings.budget.second_opinions and wants_opinion(case, lot):
            self._desk.ask(watcher, case, "check", now)
        if case.verdict and not case.alerted:
            self._alert_late(watcher, case, now)
        if case.verdict and not case.pending and (verdict is None or request.purpose == "check"):
            self._watch_for_drift(watcher, case, now)

    def _alert_late(self, watcher: Watcher, case: Case, now: float) -> None:
        case.alerted = True
        watcher.ledger.alerts["review"] += 1
        self._context.journal.messages.append(
            Alert(
                **watcher.heading(now, "late alert", case.number),
                document_id=case.document_id,
                group_id=f"{case.fingerprint:016x}",
                score=float(expit(case.score)),
                provisional=False,
                trigger="review",
                text=case.text,
                fields=case.fields or {},
            )
        )

    def _watch_for_drift(self, watcher: Watcher, case: Case, now: float) -> None:
        if case.chance is None or watcher.provisional:
            return
        ledger = watcher.ledger
        if watcher.drift.update(surprise(case.score)):
            ledger.drift_signals += 1
            ledger.drifted_at = now
            ledger.drift_wants_audit = self._context.settings.audit.on_drift
        ledger.surprises = watcher.drift.history

    def _subject_of(self, label: Label) -> tuple[Watcher, Ticket | _Unasked]:
        """It changes nothing."""
        if label.request_id is not None:
            for watcher in self._roster.all.values():
                if ticket := watcher.docket.by_request.get(label.request_id):
                    return watcher, ticket
            raise LabelRejectedError("unknown_request", "no request has this request_id")
        assert label.watch is not None
        assert label.document_id is not None
        if label.watch not in self._roster.live:
            raise LabelRejectedError("unknown_watch", "no watch has this name")
        watcher = self._roster.live[label.watch]
        if label.text is not None:
            key = self._context.secret.fingerprint_key
            fingerprint = int(count_words([label.text], key).fingerprints[0])
            return watcher, _Unasked(fingerprint, label.text, label.document_id)
        if tickets := watcher.docket.requests_for(label.document_id):
            if len({ticket.case.number for ticket in tickets}) > 1:
                raise LabelRejectedError(
                    "ambiguous_document", "several texts have this document_id; give request_id"
                )
            return watcher, _meant(tickets, label)
        if held := self._holdings.named(label.document_id):
            return watcher, _Unasked(held.fingerprint, held.text, held.id)
        raise LabelRejectedError(
            "unknown_document",
            "no request or stored document has this document_id; add its text to volunteer a label",
        )

    def _case(self, watcher: Watcher, subject: _Unasked) -> Case:
        known = watcher.docket.by_fingerprint.get(subject.fingerprint)
        return known or self._desk.case_for(watcher, *subject)


def _meant(tickets: list[Ticket], label: Label) -> Ticket:
    """Without a request's id, a reviewer corrects their own answer, unless they were asked anew."""
    opinions = tickets[0].case.opinions
    answered = {opinion.request for opinion in opinions if opinion.reviewer == label.reviewer}
    own = [ticket for ticket in tickets if ticket.request.id in answered]
    for ticket in tickets if label.verdict != "retract" else ():
        request = ticket.request
        theirs = request.leased_to == label.reviewer or (request.placing and not request.leased_to)
        if request.pending and request.revision and (theirs or not (own and label.reviewer)):
            return ticket
    return (own or [ticket for ticket in tickets if not ticket.request.placing] or tickets)[-1]
