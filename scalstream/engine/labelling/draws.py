"""From the arrivals that screening drew to requests, and the count of known texts' copies."""

from dataclasses import dataclass

import numpy as np

from scalstream.engine.labelling.cases import Score
from scalstream.engine.labelling.requests import LabelRequests
from scalstream.engine.labelling.watch_cases import AllCases, WatchCases
from scalstream.engine.screening.digest import Digest, Pick
from scalstream.engine.stream.hourly import arrival_hours
from scalstream.engine.stream.sample import WindowSample
from scalstream.engine.stream.tallies import Tallies
from scalstream.estimation.cells import campaign_of, rank_bin_of, was_alerted
from scalstream.sampling.clock_hours import hour_of
from scalstream.sampling.inclusion import Inclusion
from scalstream.sampling.sampled import NOT_COVERED
from scalstream.sampling.window import Slice


@dataclass
class StreamDraws:
    """Enters a digest's draws and copies in the tallies and cases. It owns no state."""

    _sample: WindowSample
    _tallies: Tallies
    _cases: AllCases
    _requests: LabelRequests

    def add(
        self, watch: int, digest: Digest, time_slice: Slice, affordable: Inclusion, now: float
    ) -> None:
        """A digest from an old policy may have drawn more than is `affordable`.

        So its keys are held against the smaller of the two chances, which is then recorded.
        """
        own, cases, chances = digest.watches[watch], self._cases[watch], affordable.by_rank.tolist()
        floor = min(own.floor, affordable.floor)
        self._tallies.add(watch, time_slice.number, digest, floor)
        self._add_copies_unknown_to_the_policy(watch, digest, time_slice)
        copies, candidates = [], list(own.drawn)
        hours = arrival_hours(digest, [pick.arrival for pick in own.copies])
        for pick, hour in zip(own.copies, hours, strict=True):
            if case := cases.tracked(pick.fingerprint):
                cases.add_sighting(case, time_slice.number, pick.cell, hour=hour)
                copies.append(pick)
            else:  # its request has expired since the policy was made, or its text was erased
                candidates.append(pick)
        drawn = []
        for pick in candidates:
            chance = chance_within(pick, chances)
            unalerted_member = campaign_of(pick.cell) and not was_alerted(pick.cell)
            if unalerted_member and pick.chance <= own.floor * pick.boost:
                chance = min(chance, floor * pick.boost)  # the policy's floor may be higher
            if pick.key < chance:
                drawn.append(pick)
                if not cases.tracked(pick.fingerprint):
                    (hour,) = arrival_hours(digest, [pick.arrival])
                    thinned = pick._replace(chance=chance)
                    self._ask(cases, thinned, digest.ranker, time_slice, hour, now)
        under_floor = [
            (pick.key, cases.by_fingerprint[pick.fingerprint].number)
            for pick in copies + drawn
            if pick.key < floor and not was_alerted(pick.cell)
        ]
        self._tallies.add_under_floor(watch, time_slice.number, under_floor)

    def draw_again(
        self, watch: int, pick: Pick, ranker: str, time_slice: int, before: float, now: float
    ) -> bool:
        """Raise an arrival's chance from what it was `before`. True if that took a label."""
        cases = self._cases[watch]
        case = cases.by_fingerprint.get(pick.fingerprint)
        seen = [(s.slice, s.cell) for s in case.sightings if s.drawn] if case else []
        if case and (time_slice, pick.cell) in seen:
            cases.set_drawn(case, max(case.chance or 0, pick.chance))
            return False
        # With its key under the old chance, or another arrival drawn, the text has had its turn.
        if seen or not before <= pick.key < pick.chance:
            return False
        place = self._sample.window.slices[time_slice], hour_of(pick.arrival.time)
        return self._ask(cases, pick, ranker, *place, now)

    def was_dismissed(self, watch: int, fingerprint: int) -> bool:
        case = self._cases[watch].peek(fingerprint)
        return case is not None and case.training_label is False

    def _add_copies_unknown_to_the_policy(
        self, watch: int, digest: Digest, time_slice: Slice
    ) -> None:
        """Of texts asked about since it was made. They are estimated from the reservoir."""
        cases, place = self._cases[watch], list(digest.watches).index(watch)
        known = digest.fingerprints & cases.by_fingerprint.keys()
        if not (unknown := known - {pick.fingerprint for pick in digest.watches[watch].copies}):
            return
        copies = np.isin(digest.candidates.fingerprints, np.fromiter(unknown, np.uint64))
        for arrival, key, text, cells in digest.candidates[copies]:
            counted = key < time_slice.cutoff and not cells[place] & NOT_COVERED
            if counted and (case := cases.tracked(text)):
                (hour,), weight = arrival_hours(digest, [arrival]), 1 / time_slice.cutoff
                cases.add_sighting(case, time_slice.number, cells[place], weight, hour=hour)

    def _ask(
        self, cases: WatchCases, pick: Pick, ranker: str, time_slice: Slice, hour: int, now: float
    ) -> bool:
        """The drawn arrival counts as itself. Its earlier copies are counted in the reservoir.

        False if a search or an audit has asked about the text since it arrived.
        """
        document, alerted = pick.arrival.document, was_alerted(pick.cell)
        asked = cases.tracked(pick.fingerprint)
        case = asked or cases.open(pick.fingerprint, document, Score(pick.score, ranker), alerted)
        cases.set_drawn(case, pick.chance, pick.campaign)
        cases.void_sightings(case, self._sample.window.slices)
        cases.add_sighting(case, time_slice.number, pick.cell, drawn=True, hour=hour)
        for copy in self._sample.reservoir.copies_of(pick.fingerprint):
            if (cell := copy.cell_for(case.watch)) is not None and copy.key != pick.key:
                weight = self._sample.weight_of(copy)
                cases.add_sighting(case, copy.slice, cell, weight, hour=copy.hour)
        if not asked:
            self._requests.ask(case, "stream", now)
        return not asked


def chance_within(pick: Pick, affordable: list[float]) -> float:
    return min(pick.chance, affordable[rank_bin_of(pick.cell)] * pick.boost)
