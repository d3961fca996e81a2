"""The change between two periods that share no documents and no fit."""

from typing import NamedTuple

import numpy as np

from scalstream.estimation.figures import Figures
from scalstream.estimation.posterior import Floats, interval_of
from scalstream.messages import Interval

_PAIRS = 20_000
_JEFFREYS = 0.5


class PeriodDraws(NamedTuple):
    """One side of a comparison."""

    documents: float
    alerts: float
    figures: Figures
    caught: Floats
    """Draws of the number of relevant documents that had an alert."""
    missed: Floats


class Differences(NamedTuple):
    """None where either side lacks the figure."""

    prevalence: Interval | None
    """A ratio."""
    recall: Interval | None
    precision: Interval | None


class _Rates(NamedTuple):
    """Draws of the rates behind a period's counts."""

    prevalence: Floats
    recall: Floats
    precision: Floats


def change_between(
    before: PeriodDraws, after: PeriodDraws, random: np.random.Generator
) -> Differences:
    """Counts differ by chance even where nothing has changed, so this compares the rates."""
    old, new = _rates(before, random), _rates(after, random)
    ratio = None
    found = before.figures.recall or after.figures.recall
    if before.figures.prevalence and after.figures.prevalence and found:
        plain = interval_of(new.prevalence / old.prevalence)
        low, high = plain.low / _doubt(before, old), plain.high * _doubt(after, new)
        ratio = Interval(value=plain.value, low=low, high=high)

    def difference(name: str) -> Interval | None:
        known = getattr(before.figures, name) and getattr(after.figures, name)
        return interval_of(getattr(new, name) - getattr(old, name)) if known else None

    return Differences(ratio, difference("recall"), difference("precision"))


def _rates(draws: PeriodDraws, random: np.random.Generator) -> _Rates:
    chosen = random.integers(len(draws.caught), size=_PAIRS)
    caught, missed = draws.caught[chosen], draws.missed[chosen]

    def share(part: Floats, whole: Floats | float) -> Floats:
        return random.beta(part + _JEFFREYS, (whole - part).clip(0) + _JEFFREYS)

    return _Rates(
        share(caught + missed, draws.documents),
        share(caught, caught + missed),
        share(caught, draws.alerts),
    )


def _doubt(draws: PeriodDraws, rates: _Rates) -> float:
    """With nothing found, prevalence's upper end is so many times what the curve says."""
    assert draws.figures.prevalence
    return max(draws.figures.prevalence.high / interval_of(rates.prevalence).high, 1.0)
