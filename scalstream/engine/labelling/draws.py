"""From the arrivals that screening drew to requests, and the count of known texts' copies."""

from dataclasses import dataclass

from scalstream.engine.labelling.cases import Score
from scalstream.engine.labelling.requests import LabelRequests
from scalstream.engine.labelling.watch_cases import AllCases, WatchCases
from scalstream.engine.screening.digest import Digest, Pick
from scalstream.engine.stream.hourly import arrival_hours
from scalstream.engine.stream.sample import WindowSample
from scalstream.engine.stream.tallies import Tallies
from scalstream.estimation.cells import rank_bin_of, was_alerted
from scalstream.sampling.inclusion import Inclusion
from scalstream.sampling.reservoir import NOT_COVERED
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
        drawn = [pick for pick in candidates if pick.key < _chance(pick, chances)]
        for pick in drawn:
            if not cases.tracked(pick.fingerprint):
                thinned = pick._replace(chance=_chance(pick, chances))
                self._ask(cases, thinned, digest, time_slice, now)
        under_floor = [
            (pick.key, cases.by_fingerprint[pick.fingerprint].number)
            for pick in copies + drawn
            if pick.key < floor and not was_alerted(pick.cell)
        ]
        self._tallies.add_under_floor(watch, time_slice.number, under_floor)

    def _add_copies_unknown_to_the_policy(
        self, watch: int, digest: Digest, time_slice: Slice
    ) -> None:
        """Of texts asked about since it was made. They are estimated from the reservoir."""
        cases, place = self._cases[watch], list(digest.watches).index(watch)
        known = digest.fingerprints & cases.by_fingerprint.keys()
        if not (unknown := known - {pick.fingerprint for pick in digest.watches[watch].copies}):
            return
        for arrival, key, text, cells in digest.candidates:
            counted = text in unknown and key < time_slice.cutoff and not cells[place] & NOT_COVERED
            if counted and (case := cases.tracked(text)):
                (hour,), weight = arrival_hours(digest, [arrival]), 1 / time_slice.cutoff
                cases.add_sighting(case, time_slice.number, cells[place], weight, hour=hour)

    def _ask(
        self, cases: WatchCases, pick: Pick, digest: Digest, time_slice: Slice, now: float
    ) -> None:
        """The drawn arrival counts as itself. Its earlier copies are counted in the reservoir."""
        document, alerted = pick.arrival.document, was_alerted(pick.cell)
        case = cases.open(pick.fingerprint, document, Score(pick.score, digest.ranker), alerted)
        cases.set_drawn(case, pick.chance, pick.campaign)
        cases.void_sightings(case, self._sample.window.slices)
        (hour,) = arrival_hours(digest, [pick.arrival])
        cases.add_sighting(case, time_slice.number, pick.cell, drawn=True, hour=hour)
        for copy in self._sample.reservoir.copies_of(pick.fingerprint):
            if (cell := copy.cell_for(case.watch)) is not None and copy.key != pick.key:
                weight = self._sample.weight_of(copy)
                cases.add_sighting(case, copy.slice, cell, weight, hour=copy.hour)
        self._requests.ask(case, "stream", now)


def _chance(pick: Pick, affordable: list[float]) -> float:
    return min(pick.chance, affordable[rank_bin_of(pick.cell)] * pick.boost)
