"""One period's figures from its own counts and sample, by the same steps as the window's."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from scalstream.engine.estimates.gathering import gather_evidence
from scalstream.engine.labelling.cases import Case, Sighting
from scalstream.engine.stream.tallies import Tally
from scalstream.estimation.campaigns import with_campaigns
from scalstream.estimation.change import Stretch
from scalstream.estimation.curve import Curve
from scalstream.estimation.evidence import Evidence
from scalstream.estimation.figures import Figures, draw_relevant, figures_of
from scalstream.sampling.window import SLICES
from scalstream.store.periods import StoredPeriod, unpacked

_DRAWS = 600
_SMALLEST_SLICE = 1000
"""In a smaller one, chance alone would look like a surge."""


class FittedPeriod(NamedTuple):
    """A period's figures, with the draws and the verdicts behind them."""

    stretch: Stretch
    verdicts: int
    relevant_found: int
    unanswered: int
    """These three count the texts that the stream drew."""


def fit_period(stored: StoredPeriod, second_opinions: bool, seed: list[int]) -> FittedPeriod:
    """It must have some documents."""
    evidence, random = _evidence(stored, second_opinions), np.random.default_rng(seed)
    drawn = evidence.verdicts[np.unique(evidence.sightings.texts[evidence.sightings.drawn])]
    verdicts = drawn[~np.isnan(drawn)]
    figures, relevant = Figures(withheld="No sampled document has a verdict."), np.zeros((3, 1))
    if len(verdicts):
        curve = Curve.fit(evidence, *evidence.labels)
        chances = with_campaigns(evidence, curve.terms.chances(curve.draw(_DRAWS, random)), random)
        relevant = draw_relevant(evidence, chances, random)
        figures = figures_of(evidence, relevant)
    documents, alerts = evidence.documents.sum(), evidence.documents[evidence.alerted].sum()
    stretch = Stretch(documents, alerts, figures, relevant[0] + relevant[1], relevant[2])
    found = int((verdicts > 0.5).sum())
    return FittedPeriod(stretch, len(verdicts), found, len(drawn) - len(verdicts))


def _evidence(stored: StoredPeriod, second_opinions: bool) -> Evidence:
    cells: dict[int, Counter[int]] = defaultdict(Counter)
    for counted, packed in stored.counts:
        cells[counted.hour].update(unpacked(packed))
    slices = _slices({hour: counts.total() for hour, counts in cells.items()})
    tallies: dict[int, Tally] = {}
    for (hour, watch, ranker), _ in stored.counts:
        number = slices[hour]
        tally = tallies.setdefault(number, Tally(number, watch, number, ranker=ranker))
        tally.ranker = ranker if ranker == tally.ranker else ""
        for cell, count in cells.pop(hour, Counter()).items():
            tally.cells[cell] = tally.cells.get(cell, 0) + count

    cases: dict[int, Case] = {}
    for seen, outcome in stored.sample:
        if seen.hour in slices:
            case = cases.setdefault(seen.case, Case(seen.case, seen.watch, 0, "", ""))
            case.score, case.ranker, case.votes = outcome
            case.chance, drawn = seen.chance or case.chance, seen.chance is not None
            sighting = Sighting(slices[seen.hour], seen.cell, seen.copies, seen.variance, drawn)
            case.sightings.append(sighting)
    aged = [(len(tallies) - 1 - number, tally) for number, tally in tallies.items()]
    ranker = stored.counts[-1][0].ranker
    return gather_evidence(aged, list(cases.values()), second_opinions, ranker)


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
