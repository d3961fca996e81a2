"""One watch's cases, and the life of their requests."""

import heapq
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from scalstream.engine.labelling.archived import WatchArchive
from scalstream.engine.labelling.cases import Case, Opinion, Request, Score, Sighting, Ticket
from scalstream.engine.screening.policy import KnownTexts
from scalstream.engine.state.archive import IdKind
from scalstream.engine.state.context import Context
from scalstream.engine.state.period_log import CaseOutcome, TimedSighting
from scalstream.messages import Label
from scalstream.text.document import Document

FEWEST_RELEVANT = 3
"""With fewer relevant verdicts a watch cannot aim at its target, and its alerts are provisional."""
MOST_IN_TRAINING = 10_000
"""Of a watch's latest labelled texts. Either kind may have half, and what the other leaves."""
_ARCHIVED_AT_ONCE = 400


class WatchCases:
    """Owns one watch's cases and their indexes. Only a request's turn and lease are the queue's.

    The indexes hold the cases in memory. Methods that look one up fetch it from the archive.
    """

    def __init__(self, context: Context, watch: int, cases: Iterable[Case]) -> None:
        self._context, self._watch = context, watch
        self._stored = context.records.table("case", Case)
        self.archive = WatchArchive(context, watch)
        self._held_after_archiving = 0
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
        self._answered: Counter[str | None] = Counter()
        self._by_document: dict[str, list[Ticket]] = {}
        self._expiries: list[tuple[float, str]] = []
        self._known: KnownTexts | None = None
        self._known_changes: dict[int, int | None] = {}
        for case in cases:
            self._index(case)

    @property
    def label_count(self) -> int:
        return self.count(True) + self.count(False)

    def count(self, label: bool) -> int:
        """The texts with this training label, archived ones too."""
        return len(self.labelled[label]) + self.archive.counts.archived_labels[label]

    def answered(self, reviewer: str) -> int:
        """Their verdicts and skips that stand on requests."""
        return self._answered[reviewer] + self.archive.counts.archived_answers.get(reviewer, 0)

    def in_training(self) -> list[Case]:
        kinds = self.labelled.items()
        return [case for label, own in kinds for case in own[-self._room_for(label) :]]

    @property
    def known(self) -> KnownTexts:
        """With the archived texts, at nine bytes each, so that screening needs no look-up."""
        if self._known is None:
            self._known = self.archive.known()
        if self._known_changes:
            self._known, self._known_changes = self._known.changed(self._known_changes), {}
        return self._known

    def tracked(self, fingerprint: int) -> Case | None:
        case = self.find(fingerprint)
        return case if case and case.tracked else None

    def find(self, fingerprint: int) -> Case | None:
        if fingerprint not in self.by_fingerprint:
            self._fetch(self.archive.with_text(fingerprint))
        return self.by_fingerprint.get(fingerprint)

    def peek(self, fingerprint: int) -> Case | None:
        """`find`, for a caller that only reads. An archived case stays where it is."""
        held = self.by_fingerprint.get(fingerprint)
        return held or next(iter(self.archive.with_text(fingerprint)), None)

    def numbered(self, number: int) -> Case | None:
        if number not in self.by_number:
            self._fetch(self.archive.numbered(number))
        return self.by_number.get(number)

    def ticket(self, request_id: str) -> Ticket | None:
        if request_id not in self.by_request:
            self._fetch(self.archive.with_id(IdKind.REQUEST, request_id))
        return self.by_request.get(request_id)

    def requests_for(self, document_id: str) -> list[Ticket]:
        # Two cases are enough to show that the id is ambiguous.
        self._fetch(self.archive.with_id(IdKind.ASKED_DOCUMENT, document_id, most=2))
        return self._by_document.get(document_id, [])

    def open(self, fingerprint: int, document: Document, score: Score, alerted: bool) -> Case:
        """The text's case, which from now on shows this document. It is made if need be."""
        if (case := self.find(fingerprint)) is None:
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
        if self.by_number.get(case.number) is case:  # or else it was archived meanwhile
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
        self._answered.subtract(case.answerers)
        case.add(opinion)
        self._answered.update(case.answerers)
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

    def erase(self, cases: Sequence[Case], blanks: Mapping[int, tuple[int, Document]]) -> None:
        """Their verdicts go too, so estimates treat each as a request that nobody answered."""
        self._unindex(cases)
        for case in cases:
            self._known_changes[case.fingerprint] = None
            case.fingerprint, case.document = blanks[case.fingerprint]
            case.requests, case.opinions, case.votes, case.volunteered = [], [], (), ()
            case.tracked, case.alerted, case.campaign, case.late_alert = True, True, 0, None
            self._index(case)
            self._save(case)

    def fetch_for_training(self) -> None:
        """For a watch that was retired, or whose newer verdicts are gone."""
        for label, own in self.labelled.items():
            self._fetch(self.archive.newest(label, self._room_for(label) - len(own)))

    def has_surplus(self, retired: bool) -> bool:
        """Whether enough cases have come to be worth another search for unneeded ones."""
        held = len(self.by_number)
        if retired:
            return held > 0
        return held - max(self._held_after_archiving, MOST_IN_TRAINING) > held // 50

    def archive_surplus(self, is_needed: Callable[[Case], bool]) -> None:
        """A few at a time, since alerts wait meanwhile. An empty case is not kept at all."""
        surplus = [c for c in self.by_number.values() if not is_needed(c) and c.is_idle]
        self._held_after_archiving = len(self.by_number) - len(surplus)
        leaving = surplus[: max(_ARCHIVED_AT_ONCE, len(surplus) // 20)]
        self._unindex(leaving)
        for case in leaving:
            self._stored.remove(case.number)
            if case.is_empty:
                self._known_changes[case.fingerprint] = None
            else:
                self.archive.add(case)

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

    def _room_for(self, label: bool) -> int:
        return max(MOST_IN_TRAINING // 2, MOST_IN_TRAINING - self.count(not label))

    def _fetch(self, archived: Iterable[Case]) -> None:
        """Each comes back as the oldest, so that it pushes no newer one out of training."""
        for case in archived:
            self.archive.take_out(case)
            self._index(case, as_oldest=True)
            self._stored.save(case.number, case)

    def _index(self, case: Case, as_oldest: bool = False) -> None:
        self.by_fingerprint[case.fingerprint] = self.by_number[case.number] = case
        self._answered.update(case.answerers)
        self._index_verdict(case)
        if case.sightings:
            self.sighted[case.number] = case
        if (label := case.training_label) is not None:
            self.labelled[label].insert(0 if as_oldest else len(self.labelled[label]), case)
        for request in case.requests:
            self._index_request(Ticket(case, request))

    def _unindex(self, cases: Sequence[Case]) -> None:
        gone = set(cases)
        for case in cases:
            del self.by_fingerprint[case.fingerprint], self.by_number[case.number]
            self._answered.subtract(case.answerers)
            self.sighted.pop(case.number, None)
            self.checked.pop(case.number, None)
            for request in case.requests:
                del self.by_request[request.id]
                self.pending -= request.pending
        for name in {request.document_id for case in cases for request in case.requests}:
            if others := [t for t in self._by_document.pop(name) if t.case not in gone]:
                self._by_document[name] = others
        for own in self.labelled.values():
            own[:] = [case for case in own if case not in gone]
        self.probes = [ticket for ticket in self.probes if ticket.case not in gone]
        self._expiries = [entry for entry in self._expiries if entry[1] in self.by_request]
        heapq.heapify(self._expiries)

    def _index_verdict(self, case: Case) -> None:
        self._known_changes[case.fingerprint] = case.known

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

    def __init__(self, context: Context, watches: Iterable[int]) -> None:
        self._context = context
        by_watch: dict[int, list[Case]] = {number: [] for number in watches}
        for case in context.records.table("case", Case).values():
            by_watch.setdefault(case.watch, []).append(case)
        super().__init__((n, WatchCases(context, n, own)) for n, own in by_watch.items())

    def __missing__(self, watch: int) -> WatchCases:
        return self.setdefault(watch, WatchCases(self._context, watch, ()))

    def ticket(self, request_id: str) -> Ticket | None:
        for own in self.values():  # nearly always it is in memory, so that is searched first
            if ticket := own.by_request.get(request_id):
                return ticket
        return next(filter(None, (own.ticket(request_id) for own in self.values())), None)


def _repeats(case: Case, opinion: Opinion, dated: bool) -> bool:
    if opinion.label_id is not None:
        return any(given.label_id == opinion.label_id for given in case.opinions)
    if dated:
        return opinion in case.opinions
    own = [
        o for o in case.opinions if (o.request, o.reviewer) == (opinion.request, opinion.reviewer)
    ]
    return bool(own) and own[-1].verdict == opinion.verdict
