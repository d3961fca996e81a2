"""One watch's cases, and the life of their requests."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterable

from scalstream.engine.labelling.cases import Case, Opinion, Request, Score, Sighting, Ticket
from scalstream.engine.screening.policy import KnownTexts
from scalstream.engine.state.context import Context
from scalstream.engine.state.period_log import CaseOutcome, TimedSighting
from scalstream.messages import Label
from scalstream.text.document import Document

FEWEST_RELEVANT = 3
"""With fewer relevant verdicts a watch cannot aim at its target, and its alerts are provisional."""


class WatchCases:
    """Owns one watch's cases and their indexes. Only a request's turn and lease are the queue's."""

    def __init__(self, context: Context, watch: int, cases: Iterable[Case]) -> None:
        self._context, self._watch = context, watch
        self._stored = context.records.table("case", Case)
        self.by_fingerprint: dict[int, Case] = {}
        self.by_number: dict[int, Case] = {}
        self.by_request: dict[str, Ticket] = {}
        self.labelled: dict[bool, list[Case]] = {True: [], False: []}
        """By training label, oldest first."""
        self.sighted: dict[int, Case] = {}
        """Those that arrived within the window."""
        self.checked: dict[int, Case] = {}
        self.probes: list[Ticket] = []
        self.pending = 0
        self.answered: Counter[str | None] = Counter()
        """By reviewer, the verdicts and skips that stand on requests."""
        self._by_document: dict[str, list[Ticket]] = {}
        self._expiries: list[tuple[float, str]] = []
        self._known = KnownTexts.none()
        self._known_changes: dict[int, int | None] = {}
        for case in cases:
            self._index(case)

    @property
    def label_count(self) -> int:
        return len(self.labelled[True]) + len(self.labelled[False])

    @property
    def known(self) -> KnownTexts:
        if self._known_changes:
            self._known, self._known_changes = self._known.changed(self._known_changes), {}
        return self._known

    def tracked(self, fingerprint: int) -> Case | None:
        case = self.by_fingerprint.get(fingerprint)
        return case if case and case.tracked else None

    def requests_for(self, document_id: str) -> list[Ticket]:
        return self._by_document.get(document_id, [])

    def open(self, fingerprint: int, document: Document, score: Score, alerted: bool) -> Case:
        """The text's case, which from now on shows this document. It is made if need be."""
        if (case := self.by_fingerprint.get(fingerprint)) is None:
            case = Case(self._context.number(), self._watch, fingerprint, "", "")
            self._index(case)
        case.document, (case.score, case.ranker), case.alerted = document, score, alerted
        self._save(case)
        return case

    def set_drawn(self, case: Case, chance: float, campaign: int = 0) -> None:
        case.chance, case.campaign = chance, campaign or case.campaign
        draws = ((case.number, seen.slice) for seen in case.sightings if seen.drawn)
        self._context.periods.chances |= dict.fromkeys(draws, chance)
        self._save(case)

    def set_embedding(self, case: Case, embedding: str) -> None:
        case.embedding = embedding
        self._save(case)

    def set_late_alert(self, case: Case, alert_id: str) -> None:
        case.alerted, case.late_alert = True, alert_id
        self._save(case)

    def withdraw_late_alert(self, case: Case) -> None:
        case.alerted, case.late_alert = False, None
        case.withdrawals += 1
        self._save(case)

    def set_amended_by(self, case: Case, admin: str) -> None:
        """Of its latest opinion."""
        case.opinions[-1].amended_by = admin
        self._save(case)

    def add_sighting(
        self,
        case: Case,
        time_slice: int,
        cell: int,
        weight: float = 1,
        drawn: bool = False,
        *,
        hour: int,
    ) -> None:
        """Count an arrival of its text. One from the reservoir stands for `weight` arrivals."""
        same = (s for s in reversed(case.sightings) if (s.slice, s.cell) == (time_slice, cell))
        if (seen := next(same, None)) is None:
            case.sightings.append(seen := Sighting(time_slice, cell))
        seen.copies += weight
        seen.variance += weight * (weight - 1)
        seen.drawn |= drawn
        self.sighted[case.number] = case
        self._save(case)
        if hour:
            place = hour, self._watch, case.number, time_slice, cell
            counts = weight, weight * (weight - 1), (case.chance or 1.0) if drawn else None
            self._context.periods.sightings.append(TimedSighting(*place, *counts))

    def void_sightings(self, case: Case, slices: Collection[int]) -> None:
        """Those in these slices are about to be counted afresh, in periods too."""
        if case.requests or case.sightings:
            self._context.periods.drop_sightings(case.number, slices)
            self.drop_sightings([case], slices)

    def drop_sightings(self, cases: Iterable[Case], slices: Collection[int]) -> None:
        for case in list(cases):
            live = [seen for seen in case.sightings if seen.slice not in slices]
            if len(live) < len(case.sightings):
                case.sightings = live
                self._save(case)
                if not live:
                    del self.sighted[case.number]

    def add_request(self, ticket: Ticket) -> None:
        ticket.case.requests.append(ticket.request)
        self._index_request(ticket)
        self._track(ticket.case, True)

    def hand_out(self, ticket: Ticket, revision: int, expires: float) -> None:
        ticket.request.revision = revision
        ticket.request.expires = max(ticket.request.expires, expires)
        self._save(ticket.case)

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
        before = case.training_label
        self.answered.subtract(_answerers(case))
        case.add(opinion)
        self.answered.update(_answerers(case))
        if case.training_label != before:
            if before is not None:
                self.labelled[before].remove(case)
            if case.training_label is not None:
                self.labelled[case.training_label].append(case)
        if request is not None and case.answers_to(request):
            self._close(request)
        self._track(case, case.tracked or request is not None)
        return True

    def reopen(self, ticket: Ticket, expires: float) -> None:
        ticket.request.pending, ticket.request.expires = True, max(ticket.request.expires, expires)
        self._await(ticket.request)
        self._save(ticket.case)

    def close_unanswered(self, ticket: Ticket) -> None:
        case, request = ticket
        self._close(request)
        # If nobody has answered for the text, a later copy may be asked about.
        self._track(case, case.tracked and bool(case.opinions or case.pending))

    def withdraw(self, ticket: Ticket) -> None:
        ticket.request.withdrawn = True
        self.close_unanswered(ticket)

    def overdue(self, now: float) -> list[Ticket]:
        """The requests that have waited too long. The caller must close them."""
        overdue = {}
        while self._expiries and self._expiries[0][0] <= now:
            ticket = self.by_request[heapq.heappop(self._expiries)[1]]
            request = ticket.request
            if request.pending and request.expires > now:  # it was put off
                heapq.heappush(self._expiries, (request.expires, request.id))
            elif request.pending:
                overdue[request.id] = ticket
        return list(overdue.values())

    def erase(self, case: Case, fingerprint: int, blank: Document) -> None:
        """Its verdicts go too, so estimates treat it as a request that nobody answered."""
        case.fingerprint, case.document, case.tracked, case.alerted = fingerprint, blank, True, True
        case.requests, case.opinions, case.votes, case.volunteered = [], [], (), ()
        case.campaign, case.late_alert = 0, None
        self._save(case)

    def turn_back(self, seconds: float) -> None:
        for case, request in self.by_request.values():
            if request.pending:
                request.expires -= seconds
                self._save(case)

    def _save(self, case: Case) -> None:
        self._stored.save(case.number, case)
        if case.requests:  # an erased case has none: `store/periods.py` decides what stays of it
            outcome = CaseOutcome(case.score, case.ranker, case.votes)
            self._context.periods.outcomes[case.number] = outcome
            self._context.periods.texts.add((self._watch, case.fingerprint))

    def _track(self, case: Case, tracked: bool) -> None:
        case.tracked = tracked
        self._index_verdict(case)
        self._save(case)

    def _await(self, request: Request) -> None:
        self.pending += 1
        heapq.heappush(self._expiries, (request.expires, request.id))

    def _close(self, request: Request) -> None:
        self.pending -= request.pending
        request.pending = False

    def _index(self, case: Case) -> None:
        self.by_fingerprint[case.fingerprint] = self.by_number[case.number] = case
        self.answered.update(_answerers(case))
        self._index_verdict(case)
        if case.sightings:
            self.sighted[case.number] = case
        if case.training_label is not None:
            self.labelled[case.training_label].append(case)
        for request in case.requests:
            self._index_request(Ticket(case, request))

    def _index_verdict(self, case: Case) -> None:
        verdict = {True: 1, False: -1, None: 0}[case.verdict]
        self._known_changes[case.fingerprint] = verdict if case.tracked else None

    def _index_request(self, ticket: Ticket) -> None:
        request = ticket.request
        self.by_request[request.id] = ticket
        self._by_document.setdefault(request.document_id, []).append(ticket)
        if request.placing:
            self.probes.append(ticket)
        elif request.purpose == "check":
            self.checked[ticket.case.number] = ticket.case
        if request.pending:
            self._await(request)


class AllCases(dict[int, WatchCases]):
    """Each watch's cases, by the watch's number."""

    def __init__(self, context: Context) -> None:
        self._context = context
        by_watch: dict[int, list[Case]] = {}
        for case in context.records.table("case", Case).values():
            by_watch.setdefault(case.watch, []).append(case)
        super().__init__((n, WatchCases(context, n, own)) for n, own in by_watch.items())

    def __missing__(self, watch: int) -> WatchCases:
        return self.setdefault(watch, WatchCases(self._context, watch, ()))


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
