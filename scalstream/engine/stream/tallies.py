"""Counts of what each watch made of each slice."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from scalstream.engine.screening.digest import Digest
from scalstream.engine.state.context import Context
from scalstream.estimation.cells import campaign_of, was_alerted, was_high
from scalstream.learning.ranker import WORDS


@dataclass(slots=True)
class Tally:
    """One watch's arrivals in one slice."""

    number: int
    watch: int
    slice: int
    cells: dict[int, int] = field(default_factory=dict)
    floor: float = 1.0
    """The smallest that was in force."""
    under_floor: list[tuple[float, int]] = field(default_factory=list)
    """The key and the case of each arrival without an alert whose key was under the floor."""
    ranker: str = WORDS
    """The one that scored them, or "" if several did."""
    span: tuple[float, float] | None = None
    """The times of the earliest and the latest. The slice may also hold history."""

    @property
    def unalerted(self) -> int:
        return sum(count for cell, count in self.cells.items() if not was_alerted(cell))


class Tallies:
    """Owns the tallies. Watches and slices go by their numbers."""

    def __init__(self, context: Context) -> None:
        self._context, self._stored = context, context.records.table("tally", Tally)
        self._by_watch: dict[int, dict[int, Tally]] = defaultdict(dict)
        for tally in self._stored.values():
            self._by_watch[tally.watch][tally.slice] = tally

    def of(self, watch: int) -> Mapping[int, Tally]:
        """By slice."""
        return self._by_watch[watch]

    def share_outside_campaigns(self, watch: int) -> float:
        cells = [item for tally in self.of(watch).values() for item in tally.cells.items()]
        outside = sum(count for cell, count in cells if not campaign_of(cell))
        return max(outside, 1) / max(sum(count for _, count in cells), 1)

    def alerted_lately(self, watch: int) -> tuple[float, float] | None:
        """The shares of the two newest slices that alerted: in all, and with high priority."""
        own = self.of(watch)
        cells = [item for number in sorted(own)[-2:] for item in own[number].cells.items()]
        if not (documents := sum(count for _, count in cells)):
            return None
        return (
            sum(count for cell, count in cells if was_alerted(cell)) / documents,
            sum(count for cell, count in cells if was_high(cell)) / documents,
        )

    def add(self, watch: int, time_slice: int, digest: Digest, floor: float) -> None:
        own = self._by_watch[watch]
        if (tally := own.get(time_slice)) is None:
            tally = own[time_slice] = Tally(
                self._context.number(), watch, time_slice, ranker=digest.ranker
            )
            tally.span = digest.earliest, digest.latest
        for cell, count in digest.watches[watch].cells.items():
            tally.cells[cell] = tally.cells.get(cell, 0) + count
        tally.floor = min(tally.floor, floor)
        tally.ranker = tally.ranker if digest.ranker == tally.ranker else ""
        if span := tally.span:
            tally.span = min(span[0], digest.earliest), max(span[1], digest.latest)
        self._stored.save(tally.number, tally)

    def add_under_floor(self, watch: int, time_slice: int, found: list[tuple[float, int]]) -> None:
        tally = self._by_watch[watch][time_slice]
        tally.under_floor += found
        self._stored.save(tally.number, tally)

    def drop(self, watch: int, slices: Collection[int]) -> None:
        own = self._by_watch[watch]
        for time_slice in own.keys() & slices:
            self._stored.remove(own.pop(time_slice).number)
