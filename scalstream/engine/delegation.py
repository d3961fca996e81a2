"""The coordinator's side of screening elsewhere: share a policy, and take in what comes of it.

A digest may come from a policy that is seconds or days old. Its cells are the decisions that were
really made, so they stand. All else is brought up to date here, without a look at any key.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scalstream.engine.alerts import alerts_for
from scalstream.engine.context import Context
from scalstream.engine.holdings import Holdings
from scalstream.engine.intake import Intake
from scalstream.engine.pacing import Pacing
from scalstream.engine.roster import Roster
from scalstream.engine.screening import Digest, Kept, Pick, WatchDigest
from scalstream.engine.shared import Cap, Screened, SharedPolicy, SharedWatch
from scalstream.engine.teacher import Teacher
from scalstream.engine.watcher import Watcher
from scalstream.estimation.cells import rank_bin_of
from scalstream.messages import Alert
from scalstream.review.calendar import DAY
from scalstream.sampling.budget import Account, Pace
from scalstream.sampling.inclusion import Inclusion
from scalstream.sampling.window import SLICES, Slice

_MOST_DOCUMENTS = 20_000
_FEWEST_DIGESTS_IN_A_SLICE = 4
_SPARE_KEYS = 1.2


class Delegation:
    """An `era` names a spell of screening. Screeners count their alerts afresh in each."""

    def __init__(
        self,
        context: Context,
        roster: Roster,
        holdings: Holdings,
        teacher: Teacher,
        pacing: Pacing,
        intake: Intake,
    ) -> None:
        self._context, self._roster, self._holdings = context, roster, holdings
        self._teacher, self._pacing, self._intake = teacher, pacing, intake

    def policy(self, era: str, now: float) -> SharedPolicy:
        self._teacher.prepare()
        background, window = self._teacher.background, self._holdings.window
        size, pace = self._context.settings.reservoir_size, self._pacing.pace(now)
        watchers = self._roster.live.values() if background else ()
        if isinstance(window.span, int):
            # A digest cannot be cut where a slice ends, nor can a screener know where that is.
            seconds, cutoffs, oldest = None, {}, 0
            most = min(max(window.span // SLICES // _FEWEST_DIGESTS_IN_A_SLICE, 1), _MOST_DOCUMENTS)
            other_cutoff = min(_SPARE_KEYS * size / window.span, 1)
        else:
            seconds, most, other_cutoff = window.span.total_seconds(), _MOST_DOCUMENTS, 1.0
            cutoffs = {window.period_of(piece): piece.cutoff for piece in window.slices.values()}
            oldest = window.oldest_period
        return SharedPolicy(
            time=now,
            idf=background.idf if background else None,
            watches=tuple(self._shared(watcher, pace, era, now) for watcher in watchers),
            window_seconds=seconds,
            most_documents=most,
            slice_capacity=size // SLICES,
            cutoffs=cutoffs,
            other_cutoff=other_cutoff,
            oldest_period=oldest,
        )

    def _shared(self, watcher: Watcher, pace: Pace, era: str, now: float) -> SharedWatch:
        watch, full = watcher.watch, Account(balance=pace.horizon)
        policy = replace(
            self._intake.policy_of(watcher, pace, False, now),
            inclusion=Inclusion.spending(0, 0) if watch.paused else full.inclusion(pace, 0),
            labels_allowed=full.available(pace),
            alerts_allowed=0 if watch.paused else watch.max_alerts_per_day,
        )
        cap = None
        if most := watch.max_alerts_per_day:
            left = max(most - _own_alerts(watcher, era, now), 0)
            cap = Cap(int(now // DAY), min(most // 2, left), most // 2)
        return SharedWatch(policy, watcher.byline, cap)

    def period_of(self, digest: Digest, now: float) -> int:
        window, seen = self._holdings.window, self._context.totals.documents_seen
        last = np.array([min(digest.latest, now)])
        return next(window.split(last, seen + digest.documents - 1))[0]

    def take(self, screened: Screened, era: str, now: float) -> list[Alert]:
        """Returns those of the screener's alerts that the digest tells of."""
        window, secret = self._holdings.window, self._context.secret
        digest, period = screened.digest, self.period_of(screened.digest, now)
        digest = replace(digest, earliest=min(digest.earliest, now), latest=min(digest.latest, now))
        self._teacher.prepare([kept.arrival.text for kept in digest.kept])
        self._pacing.grant_for_documents(digest.documents, now)
        pace = self._pacing.pace(now, digest.documents)

        # After a restore, a digest may name a watch that this state has never had.
        watchers = [w for n in digest.watches if (w := self._roster.all.get(n))]
        told = []
        for watcher in watchers:
            byline = screened.dispatches[watcher.number].byline
            told += alerts_for(digest.watches[watcher.number].alerts, byline, secret, screened.time)
            if withheld := self._settle_alerts(watcher, screened, era, now):
                digest = _without_alerts(digest, watcher.number, withheld)

        self._context.totals.documents_seen += digest.documents
        if window.has_expired(period) or not screened.cutoff:
            return told
        piece = self._holdings.add(digest, window.slice_for(period), screened.cutoff)
        asking = not window.is_stale(period, now)
        for watcher in watchers:
            if not watcher.definition.retired:
                inclusion = self._intake.inclusion_of(watcher, pace, asking)
                own = digest.watches[watcher.number]
                inclusion = inclusion.thinned(own.by_rank, watcher.ledger.account.available(pace))
                self._count_unforeseen_copies(watcher, digest, piece)
                self._intake.count(watcher, _redrawn(watcher, own, inclusion), piece, now)
                learner, intercept = watcher.learner, screened.dispatches[watcher.number].intercept
                if learner and learner.model.intercept == intercept:
                    self._intake.rank(watcher, own)
        return told

    def _settle_alerts(
        self, watcher: Watcher, screened: Screened, era: str, now: float
    ) -> Sequence[Pick]:
        """Count the sent ones, and send others from our half of the cap. Returns the rest."""
        ledger, dispatch = watcher.ledger, screened.dispatches[watcher.number]
        ledger.turn_to(now)
        ledger.alerts["score"] += dispatch.sent
        if dispatch.sent and screened.time // DAY >= ledger.alert_day:
            ledger.alerts_that_day += dispatch.sent
            if dispatch.capped:
                ledger.screened_that_day[era] = ledger.screened_that_day.get(era, 0) + dispatch.sent
        room = len(dispatch.unsent)
        if most := watcher.watch.max_alerts_per_day:
            room = max(most - most // 2 - _own_alerts(watcher, era, now), 0)
        if watcher.watch.paused or watcher.definition.retired:
            room = 0
        self._intake.alert(watcher, dispatch.unsent[:room], now)
        return dispatch.unsent[room:]

    def _count_unforeseen_copies(self, watcher: Watcher, digest: Digest, piece: Slice) -> None:
        """Of texts asked about since the policy was made. The reservoir tells of these."""
        cases, place = watcher.docket.by_fingerprint, list(digest.watches).index(watcher.number)
        counted = {pick.fingerprint for pick in digest.watches[watcher.number].copies}
        for _, key, fingerprint, cells in digest.kept:
            case = cases.get(fingerprint)
            if case and case.tracked and fingerprint not in counted and key < piece.cutoff:
                case.sighting(piece.number, cells[place]).add(1 / piece.cutoff)
                watcher.save_case(case)


def _own_alerts(watcher: Watcher, era: str, now: float) -> int:
    """Today's, less those from the part of the cap that this era's screeners have."""
    ledger = watcher.ledger
    ledger.turn_to(now)
    return ledger.alerts_that_day - ledger.screened_that_day.get(era, 0)


def _redrawn(watcher: Watcher, digest: WatchDigest, affordable: Inclusion) -> WatchDigest:
    """The same keys, held against the smaller of the screener's chance and today's."""
    cases, chances = watcher.docket.by_fingerprint, affordable.by_rank.tolist()
    copies: list[Pick] = []
    candidates = list(digest.drawn)
    for pick in digest.copies:
        case = cases.get(pick.fingerprint)
        # Its request may have expired since, or its text been erased.
        (copies if case and case.tracked else candidates).append(pick)
    drawn = [
        pick._replace(chance=chance)
        for pick in candidates
        if pick.key < (chance := min(pick.chance, chances[rank_bin_of(pick.cell)]))
    ]
    return replace(digest, floor=min(digest.floor, affordable.floor), drawn=drawn, copies=copies)


def _without_alerts(digest: Digest, number: int, withheld: Sequence[Pick]) -> Digest:
    """A cell's last bit says that there was an alert."""
    own, place = digest.watches[number], list(digest.watches).index(number)
    keys, cells = {pick.key for pick in withheld}, dict(own.cells)
    for pick in withheld:
        cells[pick.cell] -= 1
        cells[pick.cell - 1] = cells.get(pick.cell - 1, 0) + 1

    def mended(picks: list[Pick]) -> list[Pick]:
        return [pick._replace(cell=pick.cell - 1) if pick.key in keys else pick for pick in picks]

    def kept(entry: Kept) -> Kept:
        if entry.key not in keys:
            return entry
        return entry._replace(cells=tuple(c - (at == place) for at, c in enumerate(entry.cells)))

    filled = {cell: count for cell, count in cells.items() if count}
    own = replace(own, cells=filled, drawn=mended(own.drawn), copies=mended(own.copies))
    return replace(
        digest, kept=list(map(kept, digest.kept)), watches=digest.watches | {number: own}
    )
