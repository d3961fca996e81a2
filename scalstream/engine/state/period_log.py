"""What reports on past periods are made from. The engine only writes it, and the store keeps it."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple


class CountedHour(NamedTuple):
    """One watch's arrivals in one hour, as one ranker scored them."""

    hour: int
    watch: int
    ranker: str


class HourSegments(NamedTuple):
    """Some of an hour's arrivals by segment, as a digest and a tally have them."""

    counts: dict[str, dict[str, dict[int, int]]]
    weights: dict[str, dict[str, float]]


class TimedSighting(NamedTuple):
    """Arrivals of a text that people were asked about."""

    hour: int
    watch: int
    case: int
    slice: int
    cell: int
    copies: float
    variance: float
    chance: float | None
    """π, if one of them was drawn."""


class TimedAnswer(NamedTuple):
    """What a machine judge said of an arrival."""

    hour: int
    cell: int
    outcome: int


class CaseOutcome(NamedTuple):
    """All that an estimate needs of a case. It tells nothing of the text."""

    score: float
    ranker: str
    votes: tuple[bool, ...]
    answer: TimedAnswer | None = None


class WatchMark(NamedTuple):
    """A change to a watch."""

    watch: str
    time: float | None
    """None for one that was found at the start, before the engine was told the time."""
    change: str


@dataclass
class PeriodLog:
    """What is new since the last drain."""

    counts: dict[CountedHour, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    """By cell, to be added to those that are stored."""
    segments: dict[tuple[int, int], list[HourSegments]] = field(
        default_factory=lambda: defaultdict(list)
    )
    """By hour and watch, to be added likewise."""
    sightings: list[TimedSighting] = field(default_factory=list)
    void: set[tuple[int, int]] = field(default_factory=set)
    """Cases and slices whose stored sightings no longer count."""
    chances: dict[tuple[int, int], float] = field(default_factory=dict)
    """By case and slice, a draw's π as it now stands."""
    outcomes: dict[int, CaseOutcome] = field(default_factory=dict)
    """By case."""
    answers: dict[tuple[int, int, int, float], Counter[int]] = field(
        default_factory=lambda: defaultdict(Counter)
    )
    """A machine judge's: by hour, watch, outcome and worth, and then by cell."""
    texts: set[tuple[int, int]] = field(default_factory=set)
    """The watch and fingerprint of each that has a new outcome or answer."""
    marks: list[WatchMark] = field(default_factory=list)

    def drop_sightings(self, case: int, slices: Collection[int]) -> None:
        self.void |= {(case, each) for each in slices}
        self.sightings = [s for s in self.sightings if s.case != case or s.slice not in slices]
