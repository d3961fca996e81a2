"""Spend the labels that pacing left over, by raising π for arrivals still in the reservoir.

Pacing cannot know that a burst, such as a file piped in, is about to stop. Afterwards the same
keys are held against a larger c, which gives the sample that this c would have drawn on arrival.
"""

import math
from collections import defaultdict

import numpy as np

from scalstream.engine.context import Context
from scalstream.engine.desk import Desk
from scalstream.engine.holdings import Holdings
from scalstream.engine.pacing import Pacing
from scalstream.engine.roster import Roster
from scalstream.engine.watcher import Watcher
from scalstream.estimation.cells import rank_bin_of, unpack, was_alerted
from scalstream.review.cases import Case
from scalstream.sampling.ranks import RANK_CENTRES
from scalstream.sampling.reservoir import Held

_FEWEST_IN_A_BURST = 20
_SILENT_GAPS = 100
"""A burst is over when so many of its documents could have come, and none has."""
_NEARLY_FULL = 0.9
_SECONDS_BETWEEN_TRIES = 3600


class TopUp:
    def __init__(
        self, context: Context, roster: Roster, holdings: Holdings, pacing: Pacing, desk: Desk
    ) -> None:
        self._context, self._roster, self._holdings = context, roster, holdings
        self._pacing, self._desk = pacing, desk
        self._burst = 0
        self._began = self._ended = self._tried_at = -math.inf

    def note_arrivals(self, count: int, now: float) -> None:
        self._began = self._began if self._burst else now
        self._burst, self._ended = self._burst + count, now

    def schedule(self, now: float, stream_is_quiet: bool) -> None:
        if not self._pacing.by_the_clock:
            return
        if stream_is_quiet and self._burst >= _FEWEST_IN_A_BURST:
            usual_gap = (self._ended - self._began) / self._burst
            if now - self._ended >= _SILENT_GAPS * usual_gap:
                self.after_burst(now)
        if abs(now - self._tried_at) >= _SECONDS_BETWEEN_TRIES:
            self._tried_at = now
            self._spend_savings(now)

    def after_burst(self, now: float) -> None:
        """A new watch gets its first day's labels at once. It owes nothing for them."""
        arrived, self._burst = self._burst, 0
        if not arrived or not self._pacing.by_the_clock:
            return
        for watcher in self._roster.active:
            ledger = watcher.ledger
            left = self._pacing.daily_labels - sum(ledger.requested.values())
            balance = ledger.account.balance
            advance = max(self._draw(watcher, int(left), now) - max(balance, 0), 0)
            ledger.account.balance += advance
            self._context.totals.labels_allowed += advance
        self._spend_savings(now)

    def _spend_savings(self, now: float) -> None:
        """Before they are lost, unless people are behind."""
        watchers, daily = self._roster.active, self._pacing.daily_labels
        if self._desk.queue.backlog <= daily * len(watchers) / 4:
            for watcher in watchers:
                if watcher.ledger.account.balance >= _NEARLY_FULL * max(daily, 1):
                    self._draw(watcher, int(watcher.ledger.account.balance), now)

    def _draw(self, watcher: Watcher, labels: int, now: float) -> int:
        """Ask about at most so many texts, and return how many that was."""
        if labels < 1 or not watcher.tallies:
            return 0
        cases = watcher.docket.by_fingerprint
        # An arrival is drawn by any c above its key times its rank.
        bids: dict[int, list[tuple[float, int, Held]]] = defaultdict(list)
        for held in self._holdings:
            if (
                held.slice in watcher.tallies
                and (cell := held.cell_for(watcher.number)) is not None
            ):
                bid = held.key * float(RANK_CENTRES[rank_bin_of(cell)])
                bids[held.fingerprint].append((bid, cell, held))
        lowest = sorted((min(b, key=_bid) for b in bids.values()), key=_bid)
        unasked = [bid for bid, _, held in lowest if not _was_asked(cases.get(held.fingerprint))]
        scale = unasked[labels] if len(unasked) > labels else 1.0

        self._raise_chances(watcher, scale)
        for bid, cell, held in lowest:
            case = cases.get(held.fingerprint)
            if bid < scale and not (case and case.sightings):
                asked = _was_asked(case)
                case = self._enter(watcher, held, cell, bids[held.fingerprint])
                case.chance = self._chance(scale, held.slice, cell)
                if not asked:
                    self._desk.ask(watcher, case, "stream", now)
                watcher.save_case(case)
        return min(labels, len(unasked))

    def _raise_chances(self, watcher: Watcher, scale: float) -> None:
        for case in watcher.sighted.values():
            for seen in case.sightings:
                if case.chance and seen.drawn:
                    case.chance = max(case.chance, self._chance(scale, seen.slice, seen.cell))
                    watcher.save_case(case)

    def _chance(self, scale: float, slice_number: int, cell: int) -> float:
        cutoff = self._holdings.window.slices[slice_number].cutoff
        return min(scale / float(RANK_CENTRES[rank_bin_of(cell)]), cutoff)

    def _enter(
        self, watcher: Watcher, held: Held, cell: int, copies: list[tuple[float, int, Held]]
    ) -> Case:
        """Put a text in the sample. One that a search or an audit asked about costs nothing."""
        case = watcher.docket.by_fingerprint.get(held.fingerprint)
        if case is None or not case.requests:
            case = self._desk.case_for(watcher, held.fingerprint, held.text, held.id, held.fields)
            case.score, case.alerted = float(unpack(np.array(cell))[1]), was_alerted(cell)
        for _, copy_cell, copy in copies:
            weight = 1 if copy is held else 1 / self._holdings.window.slices[copy.slice].cutoff
            seen = case.sighting(copy.slice, copy_cell)
            seen.add(weight)
            seen.drawn |= copy is held
        return case


def _bid(entry: tuple[float, int, Held]) -> float:
    return entry[0]


def _was_asked(case: Case | None) -> bool:
    return case is not None and bool(case.requests)
