"""One batch from end to end: build the policy, screen, and take in the digest."""

from collections.abc import Sequence

from scalstream.engine.alerts import alerts_for
from scalstream.engine.arrivals import Arrival
from scalstream.engine.context import Context
from scalstream.engine.desk import Desk
from scalstream.engine.holdings import Holdings
from scalstream.engine.pacing import Pacing
from scalstream.engine.policy import Policy, WatchPolicy
from scalstream.engine.roster import Roster
from scalstream.engine.screening import Pick, WatchDigest, screen
from scalstream.engine.teacher import Teacher
from scalstream.engine.watcher import FEWEST_RELEVANT, Watcher
from scalstream.estimation.cells import was_alerted
from scalstream.review.calendar import DAY
from scalstream.review.cases import Case
from scalstream.sampling.budget import Pace
from scalstream.sampling.inclusion import Inclusion, scale_for
from scalstream.sampling.ranks import RANK_EDGES
from scalstream.sampling.window import Slice

_MOST_PROVISIONAL_SHARE = 0.01
_PROVISIONAL_PATIENCE = 100
_SHORTEST_RANK_MEMORY = 2000


class Intake:
    def __init__(
        self,
        context: Context,
        roster: Roster,
        holdings: Holdings,
        teacher: Teacher,
        pacing: Pacing,
        desk: Desk,
    ) -> None:
        self._context, self._roster, self._holdings = context, roster, holdings
        self._teacher, self._pacing, self._desk = teacher, pacing, desk

    def take(self, arrivals: Sequence[Arrival], period: int, now: float, history: bool) -> None:
        """The arrivals belong to one period. Those too late for the window still get alerts."""
        window = self._holdings.window
        expired, piece = window.has_expired(period), window.slice_for(period)
        self._teacher.prepare([] if self._teacher.background else [a.text for a in arrivals])
        assert self._teacher.background
        self._pacing.grant_for_documents(len(arrivals), now)
        watchers = [] if history else list(self._roster.live.values())
        pace = self._pacing.pace(now, len(arrivals))
        asking = not expired and not window.is_stale(period, now)
        cutoff = 0.0 if expired else piece.cutoff if piece else self._holdings.opening_cutoff
        policy = Policy(
            idf=self._teacher.background.idf,
            cutoff=cutoff,
            watches=tuple(self.policy_of(watcher, pace, asking, now) for watcher in watchers),
        )

        digest = screen(arrivals, policy, self._context.secret)

        self._context.totals.documents_seen += digest.documents
        piece = None if expired else self._holdings.add(digest, piece, cutoff)
        for watcher in watchers:
            self.alert(watcher, digest.watches[watcher.number].alerts, now)
            if piece:
                self.rank(watcher, digest.watches[watcher.number])
                self.count(watcher, digest.watches[watcher.number], piece, now)

    def policy_of(self, watcher: Watcher, pace: Pace, asking: bool, now: float) -> WatchPolicy:
        learner, ledger, watch = watcher.learner, watcher.ledger, watcher.watch
        assert learner
        if watcher.provisional:
            threshold = float(learner.table.score_at(_provisional_rank(watcher, pace)))
        else:
            threshold = learner.threshold
        given = {True: watch.examples, False: watch.counterexamples}
        taught = all(len(given[k]) + len(watcher.lessons[k]) >= FEWEST_RELEVANT for k in given)
        if taught and watch.target != "f1" and not watch.max_alerts_per_day:
            threshold = min(threshold, 0.0)  # whatever is likelier relevant than not
        alerts_allowed = 0 if watch.paused else watch.max_alerts_per_day
        if alerts_allowed and ledger.alert_day >= now // DAY:
            alerts_allowed = max(alerts_allowed - ledger.alerts_that_day, 0)
        return WatchPolicy(
            number=watcher.number,
            model=learner.model,
            edge_scores=learner.table.score_at(RANK_EDGES[1:-1]),
            threshold=threshold,
            inclusion=self.inclusion_of(watcher, pace, asking),
            labels_allowed=ledger.account.available(pace),
            alerts_allowed=alerts_allowed,
            known=watcher.known,
        )

    def inclusion_of(self, watcher: Watcher, pace: Pace, asking: bool) -> Inclusion:
        if not asking or watcher.watch.paused:
            return Inclusion.spending(0, 0)
        backlog = self._desk.queue.backlog / max(len(self._roster.active), 1)
        return watcher.ledger.account.inclusion(pace, backlog)

    def alert(self, watcher: Watcher, picks: Sequence[Pick], now: float) -> None:
        ledger, context = watcher.ledger, self._context
        ledger.turn_to(now)
        ledger.alerts_that_day += len(picks)
        ledger.alerts["score"] += len(picks)
        watcher.save()
        context.journal.messages += alerts_for(picks, watcher.byline, context.secret, now)

    def rank(self, watcher: Watcher, digest: WatchDigest) -> None:
        assert watcher.learner
        memory = max(self._holdings.window.documents / 3, _SHORTEST_RANK_MEMORY)
        watcher.learner.table = watcher.learner.table.updated(digest.histogram, memory)

    def count(self, watcher: Watcher, digest: WatchDigest, piece: Slice, now: float) -> None:
        tally = watcher.tally_for(piece.number)
        tally.add(digest)
        cases = watcher.docket.by_fingerprint
        for pick in digest.copies:
            cases[pick.fingerprint].sighting(piece.number, pick.cell).copies += 1
            watcher.save_case(cases[pick.fingerprint])
        for pick in digest.drawn:
            if pick.fingerprint not in cases or not cases[pick.fingerprint].tracked:
                self._desk.ask(watcher, self._open_case(watcher, pick, piece), "stream", now)
        tally.under_floor += [
            (pick.key, cases[pick.fingerprint].number)
            for pick in digest.copies + digest.drawn
            if pick.key < digest.floor and not was_alerted(pick.cell)
        ]

    def _open_case(self, watcher: Watcher, pick: Pick, piece: Slice) -> Case:
        """The drawn arrival counts as itself, and the reservoir tells of its copies so far."""
        arrival = pick.arrival
        case = self._desk.case_for(
            watcher, pick.fingerprint, arrival.text, arrival.id, arrival.fields
        )
        case.score, case.chance, case.alerted = pick.score, pick.chance, was_alerted(pick.cell)
        case.sightings = []
        drawn = case.sighting(piece.number, pick.cell)
        drawn.copies, drawn.drawn = 1, True
        for copy in self._holdings.reservoir.copies_of(pick.fingerprint):
            cell = copy.cell_for(watcher.number)
            if cell is not None and copy.key != pick.key:
                weight = 1 / self._holdings.window.slices[copy.slice].cutoff
                case.sighting(copy.slice, cell).add(weight)
        return case


def _provisional_rank(watcher: Watcher, pace: Pace) -> float:
    """No more alerts than people label at the top, and ever fewer while they find nothing."""
    found, dismissed = len(watcher.lessons[True]), len(watcher.lessons[False])
    hope = min((1 + found) * _PROVISIONAL_PATIENCE / (_PROVISIONAL_PATIENCE + dismissed), 1)
    return hope * min(scale_for(pace.label_share), _MOST_PROVISIONAL_SHARE)
