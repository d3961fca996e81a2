"""Where answers come in: a label is matched to its case, and recorded."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from scipy.special import expit

from scalstream.engine.labelling.cases import Case, Request, Score, Ticket
from scalstream.engine.labelling.checks import wants_opinion
from scalstream.engine.labelling.requests import LabelRequests
from scalstream.engine.labelling.reviewer_stats import ReviewerStats
from scalstream.engine.labelling.watch_cases import AllCases
from scalstream.engine.state.context import Context
from scalstream.engine.stream.sample import WindowSample
from scalstream.engine.watches.registry import RegisteredWatch, WatchRegistry
from scalstream.messages import Alert, Label
from scalstream.refusals import NotFoundError, RefusedError
from scalstream.text.counts import fingerprints_of
from scalstream.text.document import Document

_UNSCORED = Score(0.0, "")


@dataclass(frozen=True)
class VerdictEffect:
    """What a label has changed. The engine hands it to the model, the estimates and the audits."""

    watch: RegisteredWatch
    case: Case
    trained_as: bool | None
    """The case's training label before this one."""
    late_alert: Alert | None = None
    confirms_draw: bool = False
    """It settles that a document which the stream drew is relevant."""
    withdrawn_alert: str | None = None
    """The id of a late alert whose verdict no longer stands."""
    was_asked: bool = True
    """False if it was volunteered."""


class _Volunteered(NamedTuple):
    """The subject of a label that nobody asked for."""

    fingerprint: int
    document: Document


@dataclass
class Verdicts:
    """Records labels in their cases, and asks for second opinions. It owns no state."""

    _context: Context
    _watches: WatchRegistry
    _sample: WindowSample
    _cases: AllCases
    _requests: LabelRequests
    _stats: ReviewerStats

    def record(self, label: Label, now: float, in_person: bool = False) -> VerdictEffect | None:
        """None if it repeats a label on record. `in_person` is for answers to leased requests."""
        watch, subject = self.subject_of(label)
        cases = self._cases[watch.number]
        request: Request | None = None
        if isinstance(subject, Ticket):
            case, request = subject
        else:
            case = cases.find(subject.fingerprint) or cases.open(*subject, _UNSCORED, False)
        verdict, trained_as = case.verdict, case.training_label
        was_answered = request is not None and bool(case.answers_to(request))
        if not cases.answer(case, request, label, now):
            return None
        self._stats.count_label(watch.number)
        if request is not None:
            self._requests.queue.note_answer(request, label.reviewer, in_person, now)
            # An undo on the page puts the question back; nothing can be put back on a topic.
            undone = was_answered and not case.answers_to(request)
            if undone and request.leased_to and not watch.definition.retired:
                self._requests.reopen(Ticket(case, request), label.reviewer, now)
        if verdict is not None and case.verdict != verdict and len(case.votes) < 2:
            self._requests.withdraw_checks(case)
        if withdrawn := None if case.verdict else case.late_alert:
            cases.withdraw_late_alert(case)
        effect = VerdictEffect(
            watch, case, trained_as, withdrawn_alert=withdrawn, was_asked=request is not None
        )
        if request is None or request.placing or not watch.is_active:
            return effect
        key = self._context.secret.fraction("check", case.number)
        if self._context.settings.budget.second_opinions and wants_opinion(case, key):
            self._requests.ask(case, "check", now)
        late_alert = None
        if case.verdict and not case.alerted:
            late_alert = _late_alert(watch, case, now)
            cases.set_late_alert(case, late_alert.id)
        settles = not case.pending and (verdict is None or request.purpose == "check")
        confirms_draw = bool(case.verdict) and settles and case.chance is not None
        return replace(effect, late_alert=late_alert, confirms_draw=confirms_draw)

    def subject_of(self, label: Label) -> tuple[RegisteredWatch, Ticket | _Volunteered]:
        """It changes nothing, and refuses a label that names nothing or too much."""
        if label.request_id is not None:
            if ticket := self._cases.ticket(label.request_id):
                return self._watches.all[ticket.case.watch], ticket
            raise NotFoundError("no request has this request_id", "unknown_request")
        assert label.document_id is not None
        if (watch := self._watches.live.get(label.watch or "")) is None:
            raise NotFoundError("no watch has this name", "unknown_watch")
        if label.text is not None:
            (fingerprint,) = fingerprints_of([label.text], self._context.secret.fingerprint_key)
            return watch, _Volunteered(int(fingerprint), Document(label.document_id, label.text))
        if tickets := self._cases[watch.number].requests_for(label.document_id):
            if len({ticket.case.number for ticket in tickets}) > 1:
                raise RefusedError(
                    "several texts have this document_id; give request_id", "ambiguous_document"
                )
            return watch, _meant(tickets, label)
        if sampled := self._sample.named(label.document_id):
            return watch, _Volunteered(sampled.fingerprint, sampled.document._replace(fields=None))
        raise NotFoundError(
            "no request or stored document has this document_id; add its text to volunteer a label",
            "unknown_document",
        )


def _late_alert(watch: RegisteredWatch, case: Case, now: float) -> Alert:
    # One that follows a withdrawal needs a new id, or readers would take it for a repeat.
    again = [case.withdrawals] if case.withdrawals else []
    return Alert(
        **watch.heading(now, "late alert", case.number, *again),
        document_id=case.document_id,
        group_id=f"{case.fingerprint:016x}",
        campaign_id=f"{case.campaign or case.fingerprint:016x}",
        score=float(expit(case.score)),
        probability=1.0,
        provisional=False,
        trigger="review",
        text=case.text,
        fields=case.fields or {},
    )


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
