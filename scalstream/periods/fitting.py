"""One period's figures from its own counts and sample, by the same steps as the window's."""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from scalstream.engine.estimates.gathering import gather_evidence
from scalstream.engine.estimates.segmenting import gather_segmentations
from scalstream.engine.labelling.cases import Case, Sighting
from scalstream.engine.machine.questions import MachineAnswer, WatchQuestions
from scalstream.engine.screening.segments import Breakdown
from scalstream.engine.state.period_log import HourSegments
from scalstream.engine.stream.tallies import Tally
from scalstream.estimation.breakdown import BreakdownFigures, broken_down
from scalstream.estimation.campaigns import with_campaigns
from scalstream.estimation.change import PeriodDraws
from scalstream.estimation.curve import Curve
from scalstream.estimation.evidence import Outcome
from scalstream.estimation.figures import Figures, draw_relevant, figures_of
from scalstream.estimation.machine import MachineStage
from scalstream.estimation.segments import SegmentModel
from scalstream.sampling.window import SLICES
from scalstream.store.packed_counts import counts_in
from scalstream.store.period_segments import add_up, unpacked_segments
from scalstream.store.periods import StoredPeriod
from scalstream.text.document import Document

_DRAWS = 600
_SMALLEST_SLICE = 1000
"""In a smaller one, chance alone would look like a surge."""


class PeriodSegments(NamedTuple):
    """What a period is broken down by, and from."""

    breakdown: Breakdown
    hours: tuple[tuple[int, bytes], ...]
    documents: dict[int, Document]
    """By case."""

    @property
    def signature(self) -> int:
        documents = ((d.text, *(d.attributes or {}).items()) for d in self.documents.values())
        return hash((repr(self.breakdown), self.hours, *documents))


class FittedPeriod(NamedTuple):
    """A period's figures, with the draws and the verdicts behind them."""

    draws: PeriodDraws
    breakdown: BreakdownFigures
    verdicts: int
    relevant_found: int
    unanswered: int
    """These three count the texts that the stream drew."""


def fit_period(
    stored: StoredPeriod, segments: PeriodSegments | None, second_opinions: bool
) -> FittedPeriod:
    """It must have some documents. The same period gives the same figures each time."""
    (hour, watch, _), _ = stored.counts[0]
    random, (slices, tallies) = np.random.default_rng([watch, hour]), _tallies(stored)
    aged = [(len(tallies) - 1 - tally.slice, tally) for tally in tallies]
    cases = _cases(stored, slices)
    ranker, answers = stored.counts[-1][0].ranker, _answers(stored, slices, tallies)
    evidence = gather_evidence(aged, cases, second_opinions, ranker, answers)
    drawn = evidence.verdicts[np.unique(evidence.sightings.texts[evidence.sightings.drawn])]
    verdicts = drawn[~np.isnan(drawn)]

    figures, relevant = Figures(withheld="No sampled document has a verdict."), np.zeros((3, 1))
    model, breakdown = None, BreakdownFigures()
    if len(verdicts):
        curve = Curve.of(evidence)
        coefficients, of_errors = curve.draw_with_errors(_DRAWS, random)
        chances = with_campaigns(evidence, curve.chances(coefficients), random)
        machine = MachineStage.of(evidence, curve, of_errors)
        unlabelled = machine.of_the_unlabelled(chances) if machine else chances
        relevant = draw_relevant(evidence, unlabelled, random)
        figures = figures_of(evidence, relevant)
        if segments and figures.recall:
            model = SegmentModel(evidence, chances, relevant, random)
    if segments:
        for hour, body in segments.hours:
            tally = tallies[slices[hour]]
            add_up(HourSegments(tally.segments, tally.weights), [unpacked_segments(body)], math.inf)
        for case in cases:
            case.document = segments.documents[case.number]
        breakdown = broken_down(gather_segmentations(segments.breakdown, aged, cases), model)

    documents, alerts = evidence.documents.sum(), evidence.documents[evidence.alerted].sum()
    draws = PeriodDraws(documents, alerts, figures, relevant[0] + relevant[1], relevant[2])
    found = int((verdicts > 0.5).sum())
    return FittedPeriod(draws, breakdown, len(verdicts), found, len(drawn) - len(verdicts))


def _tallies(stored: StoredPeriod) -> tuple[dict[int, int], list[Tally]]:
    """Each hour's slice, and each slice's tally."""
    cells: dict[int, Counter[int]] = defaultdict(Counter)
    for counted, packed in stored.counts:
        cells[counted.hour].update(counts_in(packed))
    slices = _slices({hour: counts.total() for hour, counts in cells.items()})
    tallies: dict[int, Tally] = {}
    for (hour, watch, ranker), _ in stored.counts:
        number = slices[hour]
        tally = tallies.setdefault(number, Tally(number, watch, number, ranker=ranker))
        tally.ranker = ranker if ranker == tally.ranker else ""
        for cell, count in cells.pop(hour, Counter()).items():
            tally.cells[cell] = tally.cells.get(cell, 0) + count
    return slices, list(tallies.values())


def _cases(stored: StoredPeriod, slices: dict[int, int]) -> list[Case]:
    """Their numbers stand in for fingerprints."""
    cases: dict[int, Case] = {}
    for seen, outcome in stored.sample:
        if seen.hour in slices:
            case = cases.setdefault(seen.case, Case(seen.case, seen.watch, seen.case, "", ""))
            case.score, case.ranker, case.votes, _ = outcome
            case.chance, drawn = seen.chance or case.chance, seen.chance is not None
            sighting = Sighting(slices[seen.hour], seen.cell, seen.copies, seen.variance, drawn)
            case.sightings.append(sighting)
    return list(cases.values())


def _answers(stored: StoredPeriod, slices: dict[int, int], tallies: list[Tally]) -> WatchQuestions:
    """A machine judge's, on the arrivals of this period."""

    def is_counted(hour: int, cell: int) -> bool:
        return hour in slices and cell in tallies[slices[hour]].cells

    known = WatchQuestions()
    for hour, said, worth, packed in stored.answers:
        for cell, count in counts_in(packed).items():
            if is_counted(hour, cell):
                known.counts[place := (slices[hour], cell, Outcome(said), False)] += count
                known.worths[place] += worth * count
    for seen, (*_, answer) in stored.sample:
        if answer and is_counted(answer.hour, answer.cell):
            arrival = seen.watch, slices[answer.hour], answer.cell, seen.case
            known.answers[seen.case] = MachineAnswer(0, *arrival, Outcome(answer.outcome), False, 1)
    return known


def _slices(documents: dict[int, int]) -> dict[int, int]:
    """Each hour's slice, from 0 up. They hold about as many documents each.

    >>> _slices({1: 50, 2: 3000, 3: 600, 4: 600, 5: 50})
    {1: 0, 2: 0, 3: 1, 4: 1, 5: 1}
    """
    left = sum(documents.values())
    size, number, held, slices = max(left / SLICES, _SMALLEST_SLICE), 0, 0, {}
    for hour, count in documents.items():
        if held >= size and left >= size / 2:
            number, held = number + 1, 0
        slices[hour], held, left = number, held + count, left - count
    return slices
