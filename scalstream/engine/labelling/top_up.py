"""Spend the labels that pacing left over, by raising π for arrivals still in the reservoir.

Pacing cannot know that a burst, such as a file piped in, is about to stop. Afterwards the same
keys are held against a larger c, which gives the sample that this c would have drawn on arrival.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scalstream.engine.budget.labels import LabelBudget
from scalstream.engine.labelling.cases import Case, Score
from scalstream.engine.labelling.requests import LabelRequests
from scalstream.engine.labelling.watch_cases import AllCases, WatchCases
from scalstream.engine.stream.sample import WindowSample
from scalstream.engine.stream.tallies import Tallies
from scalstream.engine.watches.registry import WatchRegistry
from scalstream.estimation.cells import campaign_of, rank_bin_of, unpack, was_alerted
from scalstream.sampling.ranks import RANK_CENTRES
from scalstream.sampling.sampled import IN_A_CAMPAIGN, NOT_COVERED, SampledDocument

_FEWEST_IN_A_BURST = 20
_SILENT_GAPS = 100
"""A burst is over when so many of its documents could have come, and none has."""
_FIRST_BURST_SHARE = 0.5
"""While more may come, the rest of the first day's labels are kept for it."""
_SECONDS_BETWEEN_TRIES = 3600
_LEFT_OUT = NOT_COVERED | IN_A_CAMPAIGN


class _Drawable(NamedTuple):
    """An arrival that any c above `scale`, its key times its rank, would have drawn."""

    scale: float
    cell: int
    sampled: SampledDocument


@dataclass
class TopUp:
    """Makes the further draws. It owns only the size and times of the current burst."""

    _watches: WatchRegistry
    _sample: WindowSample
    _tallies: Tallies
    _budget: LabelBudget
    _cases: AllCases
    _requests: LabelRequests
    _burst: int = 0
    _began: float = -math.inf
    _ended: float = -math.inf
    _tried_at: float = -math.inf

    def note_arrivals(self, count: int, now: float) -> None:
        self._began = self._began if self._burst else now
        self._burst, self._ended = self._burst + count, now

    def schedule(self, now: float, stream_is_quiet: bool) -> None:
        if not self._budget.by_the_clock:
            return
        if stream_is_quiet and self._burst >= _FEWEST_IN_A_BURST:
            usual_gap = (self._ended - self._began) / self._burst
            if now - self._ended >= _SILENT_GAPS * usual_gap:
                self.after_burst(now, _FIRST_BURST_SHARE)
        if abs(now - self._tried_at) >= _SECONDS_BETWEEN_TRIES:
            self._tried_at = now
            self._spend_savings(now)

    def after_burst(self, now: float, share: float = 1.0) -> None:
        """A new watch gets this share of its first day's labels at once, and owes nothing."""
        arrived, self._burst = self._burst, 0
        if arrived and self._budget.by_the_clock:
            for watch in self._watches.active:
                drawn = self._draw(watch.number, self._budget.left_of_first_day(watch, share), now)
                self._budget.grant_spent(watch, drawn)
            self._spend_savings(now)

    def _spend_savings(self, now: float) -> None:
        """Before they are lost, unless people are behind."""
        watches = self._watches.active
        if self._requests.queue.backlog <= self._budget.daily_labels * len(watches) / 4:
            for watch in watches:
                self._draw(watch.number, self._budget.about_to_lapse(watch), now)

    def _draw(self, watch: int, labels: int, now: float) -> int:
        """Ask about at most so many texts, and return how many that was."""
        slices, cases = self._tallies.of(watch), self._cases[watch]
        if labels < 1 or not slices:
            return 0
        firsts, known = self._firsts(watch, labels + 1), cases.by_fingerprint
        unasked = [f.scale for f in firsts if not _was_asked(known.get(f.sampled.fingerprint))]
        scale = unasked[labels] if len(unasked) > labels else 1.0

        for case in cases.sighted.values():
            for seen in case.sightings:
                if case.chance and seen.drawn and not campaign_of(seen.cell):
                    chance = self._chance(scale, seen.slice, seen.cell)
                    cases.set_drawn(case, max(case.chance, chance))
        for first in firsts:
            earlier = known.get(first.sampled.fingerprint)
            if first.scale < scale and not (earlier and earlier.sightings):
                ranker = slices[first.sampled.slice].ranker
                case = self._enter(cases, first, self._copies_of(watch, first), ranker)
                cases.set_drawn(case, self._chance(scale, first.sampled.slice, first.cell))
                if not case.requests:
                    self._requests.ask(case, "stream", now)
        return min(labels, len(unasked))

    def _firsts(self, watch: int, unasked: int) -> list[_Drawable]:
        """Each text's arrival of least scale, least first, until so many were never asked about."""
        slices, known = self._tallies.of(watch), self._cases[watch].by_fingerprint
        drawable = self._sample.reservoir.where(
            lambda table: (table.slice in slices) & (table.cells_of(watch) & _LEFT_OUT == 0)
        )
        cells = drawable.cells_of(watch).astype(np.intp)
        scales, wanted = drawable.keys * RANK_CENTRES[rank_bin_of(cells)], 2 * unasked
        while True:
            at = scales.argpartition(min(wanted, len(scales) - 1))[:wanted]
            at = at[scales[at].argsort(kind="stable")]
            found = zip(scales[at].tolist(), cells[at].tolist(), drawable[at], strict=True)
            firsts: dict[int, _Drawable] = {}
            for each in map(_Drawable._make, found):
                if self._watches.all[watch].covers(each.sampled.document):
                    firsts.setdefault(each.sampled.fingerprint, each)
            enough = sum(not _was_asked(known.get(text)) for text in firsts) >= unasked
            if enough or wanted >= len(scales):
                return list(firsts.values())
            wanted *= 4

    def _copies_of(self, watch: int, first: _Drawable) -> list[tuple[int, SampledDocument]]:
        """With their cells."""
        slices, covers = self._tallies.of(watch), self._watches.all[watch].covers
        return [
            (cell, copy)
            for copy in self._sample.reservoir.copies_of(first.sampled.fingerprint)
            if (cell := copy.cell_for(watch)) is not None and not campaign_of(cell)
            if copy.slice in slices and covers(copy.document)
        ]

    def _chance(self, scale: float, time_slice: int, cell: int) -> float:
        cutoff = self._sample.window.slices[time_slice].cutoff
        return min(scale / float(RANK_CENTRES[rank_bin_of(cell)]), cutoff)

    def _enter(
        self,
        cases: WatchCases,
        first: _Drawable,
        copies: list[tuple[int, SampledDocument]],
        ranker: str,
    ) -> Case:
        """Put a text in the sample. One that a search or an audit asked about costs nothing."""
        _, cell, drawn = first
        case = cases.by_fingerprint.get(drawn.fingerprint)
        if case is None or not case.requests:
            score = Score(float(unpack(np.array(cell))[1]), ranker)
            case = cases.open(drawn.fingerprint, drawn.document, score, was_alerted(cell))
        cases.void_sightings(case, {copy.slice for _, copy in copies})
        for its_cell, copy in copies:
            is_drawn = copy.number == drawn.number
            weight = 1 if is_drawn else self._sample.weight_of(copy)
            cases.add_sighting(case, copy.slice, its_cell, weight, is_drawn, hour=copy.hour)
        return case


def _was_asked(case: Case | None) -> bool:
    return case is not None and bool(case.requests)
