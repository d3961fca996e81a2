"""Counts of what each watch made of each slice."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from scalstream.engine.screening.digest import Digest
from scalstream.engine.screening.segments import MISSING, OTHER, SegmentCounts
from scalstream.engine.state.context import Context
from scalstream.estimation.cells import LOW_PRIORITY, Integers, campaign_of, was_alerted
from scalstream.learning.ranker import WORDS

MOST_SEGMENTS = 20
_MOST_COUNTED = 50
"""Values of a field in one slice. The spare ones let a value grow into the commonest."""

Key = TypeVar("Key")
Amount = TypeVar("Amount", int, float)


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
    segments: SegmentCounts = field(default_factory=dict)
    weights: dict[str, dict[str, float]] = field(default_factory=dict)
    not_covered: int = 0
    """The arrivals that the watch's `only` left out. They are in no other count."""

    @property
    def documents(self) -> int:
        return sum(self.cells.values())

    @property
    def unalerted(self) -> int:
        return sum(count for cell, count in self.cells.items() if not was_alerted(cell))


def by_size(tallies: Iterable[Tally], key: str) -> list[str]:
    """The values of one grouping, commonest first."""
    sizes = Counter[str]()
    for tally in tallies:
        sizes.update(
            {value: sum(own.values()) for value, own in tally.segments.get(key, {}).items()}
        )
    return sorted(filter(sizes.get, sizes), key=lambda value: (-sizes[value], value))


def mean_weight(tallies: Collection[Tally], key: str) -> float:
    total = sum(sum(tally.weights.get(key, {}).values()) for tally in tallies)
    counted = (own for tally in tallies for own in tally.segments.get(key, {}).values())
    return total / max(sum(sum(own.values()) for own in counted), 1)


class Tallies:
    """Owns the tallies. Watches and slices go by their numbers."""

    def __init__(self, context: Context) -> None:
        self._context, self._stored = context, context.records.table("tally", Tally)
        self._by_watch: dict[int, dict[int, Tally]] = defaultdict(dict)
        self._summed: dict[int, Integers] = {}
        """By tally, once asked for: campaigns can make its cells many."""
        for tally in self._stored.values():
            self._by_watch[tally.watch][tally.slice] = tally

    def of(self, watch: int) -> Mapping[int, Tally]:
        """By slice."""
        return self._by_watch[watch]

    def share_covered(self, watch: int) -> float:
        """Of the stream, by the watch's `only`."""
        if not (left_out := sum(tally.not_covered for tally in self.of(watch).values())):
            return 1.0
        covered = max(sum(tally.documents for tally in self.of(watch).values()), 1)
        return covered / (covered + left_out)

    def share_ranked(self, watch: int) -> float:
        """Of the stream: what the watch covers, less campaigns."""
        documents, outside, _, _ = self._sums(self.of(watch).values())
        return max(outside, 1) / max(documents, 1) * self.share_covered(watch)

    def alerted_lately(self, watch: int) -> tuple[float, float] | None:
        """The shares of the two newest slices that alerted: in all, and with high priority."""
        own = self.of(watch)
        documents, _, alerted, high = self._sums(own[number] for number in sorted(own)[-2:])
        return (alerted / documents, high / documents) if documents else None

    def add(self, watch: int, time_slice: int, digest: Digest, floor: float) -> None:
        own = self._by_watch[watch]
        if (tally := own.get(time_slice)) is None:
            tally = own[time_slice] = Tally(
                self._context.number(), watch, time_slice, ranker=digest.ranker
            )
            tally.span = digest.earliest, digest.latest
        batch = digest.watches[watch]
        _add(tally.cells, batch.cells)
        if tally.number in self._summed:
            self._summed[tally.number] += _sums_of(batch.cells)
        tally.not_covered += digest.documents - sum(batch.cells.values())
        for key, counts in batch.segments.items():
            if key not in tally.segments:
                # The window's commonest keep their names, however many odd values come first.
                tally.segments[key] = {v: {} for v in by_size(own.values(), key)[:MOST_SEGMENTS]}
            named = tally.segments[key]
            for value in sorted(counts, key=lambda value: -sum(counts[value].values())):
                fits = value in named or value == MISSING or len(named) < _MOST_COUNTED
                fits |= key in batch.weights
                _add(named.setdefault(value if fits else OTHER, {}), counts[value])
        for key, sums in batch.weights.items():
            _add(tally.weights.setdefault(key, {}), sums)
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
            self._summed.pop(own[time_slice].number, None)
            self._stored.remove(own.pop(time_slice).number)

    def _sums(self, tallies: Iterable[Tally]) -> list[int]:
        total = np.zeros(4, np.intp)
        for tally in tallies:
            if tally.number not in self._summed:
                self._summed[tally.number] = _sums_of(tally.cells)
            total += self._summed[tally.number]
        return list(total.tolist())


def _sums_of(counts: Mapping[int, int]) -> Integers:
    """All arrivals, those outside campaigns, those that alerted, and the high ones."""
    cells, arrivals = np.array([list(counts), list(counts.values())], np.intp)
    kinds = cells >= 0, campaign_of(cells) == 0, cells & 1 == 1, cells & (LOW_PRIORITY | 1) == 1
    sums: Integers = np.array(kinds) @ arrivals
    return sums


def _add(totals: dict[Key, Amount], more: Mapping[Key, Amount]) -> None:
    for key, amount in more.items():
        totals[key] = totals.get(key, 0) + amount
