"""How a machine judge errs, as a likelihood that is fitted together with the curve.

In each row the machine declines a document, and if not says yes to it, with one chance if the
document is relevant and another if it is not. Only people's verdicts tell those from the curve.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scalstream.estimation.cells import Integers
from scalstream.estimation.evidence import Evidence, Outcome
from scalstream.estimation.posterior import Floats, Likelihood
from scalstream.estimation.prior import RANK_WIGGLES, SLICE_EFFECTS, Prior, Terms
from scalstream.sampling.ranks import RANK_CENTRES
from scalstream.sampling.window import SLICES

_FARTHEST = 20
"""In log odds. It keeps every product of odds within single precision."""
_STEP = 1e-5
_LABEL_DISCOUNT = 0.3
"""People's verdicts count for this much less beside a good machine. Without one, doubt about the
top ranks makes up for too little doubt about the lowest. The machine removes only the first."""

Array = NDArray[Any]


class OutcomeRates(NamedTuple):
    """The chance of each outcome, on a relevant document and on another."""

    relevant: list[Array]
    other: list[Array]

    @classmethod
    def of(cls, logits: list[Array]) -> "OutcomeRates":
        """`logits` are those of `ErrorTerms`."""
        odds, sides = [np.exp(each) for each in logits], []
        for yes, *declined in (odds[0::2], odds[1::2]):
            no = 1 / (1 + yes) / (1 + declined[0] if declined else 1)
            sides.append([no, no * yes, *(each / (1 + each) for each in declined)])
        return cls(*sides)


@dataclass(frozen=True)
class ErrorTerms:
    """The log odds of a yes, on a relevant document and on another, and then of declining either.

    They share one vector of standard normal coefficients.
    """

    terms: list[Terms]

    @classmethod
    def of(cls, prior: Prior, rank_bins: Integers, ages: Integers, declines: bool) -> "ErrorTerms":
        """They may change with rank, since what fools the ranker may fool the machine too."""
        ranks, slices = RANK_CENTRES[rank_bins], SLICE_EFFECTS[ages.clip(max=SLICES - 1)]
        height = np.log(prior.head / ranks).clip(-5, 2) + 1.5
        nearness, level = np.log(0.2 / ranks).clip(max=6), np.ones(len(ranks))
        blocks = [
            np.column_stack([1.5 * level, 0.25 * height, 0.3 * slices]),
            np.column_stack([2 * level, 0.4 * nearness, RANK_WIGGLES[rank_bins], 0.5 * slices]),
        ]
        if declines:
            blocks += [2.5 * level[:, None], np.column_stack([2 * level, 0.4 * nearness, slices])]

        def basis(*used: int) -> Floats:
            return np.hstack([block * (at in used) for at, block in enumerate(blocks)])

        terms = [Terms(1 + 0.1 * height, basis(0)), Terms(-3 + 0.2 * nearness, basis(1))]
        if declines:
            terms += [Terms(-4 * level, basis(2, 3)), Terms(-4 * level, basis(3))]
        return cls(terms)

    @property
    def width(self) -> int:
        return int(self.terms[0].basis.shape[1])

    @property
    def declines(self) -> bool:
        return len(self.terms) > 2

    def logits(self, coefficients: Array) -> list[Array]:
        return [_logits(terms, coefficients) for terms in self.terms]

    def rates(self, coefficients: Floats) -> OutcomeRates:
        """For each column of coefficients."""
        return OutcomeRates.of(self.logits(coefficients))


class Observations(NamedTuple):
    """What was observed, as binomial counts of the kinds in `JointLikelihood`."""

    rows: list[Integers]
    """For each kind."""
    successes: Floats
    trials: Floats

    @classmethod
    def of(cls, evidence: Evidence, worth: Floats) -> "Observations":
        """`worth` is what an observation counts for, in each row."""
        machine = evidence.machine
        assert machine
        no, yes, declined = machine.fair_counts
        kinds = [evidence.labels_among(machine.outcomes == each) for each in (-1, *Outcome)]
        kept = 1 - _LABEL_DISCOUNT * _agreement(kinds[1 + Outcome.NO], kinds[1 + Outcome.YES])
        kinds = [(kept * found, kept * read) for found, read in kinds]
        kinds = [(yes, no + yes), *kinds, (declined, no + yes + declined)]
        if not declined.any():
            del kinds[-2:]
        rows = [np.flatnonzero(trials) for _, trials in kinds]
        successes, trials = (
            np.concatenate([(worth * kind[part])[at] for kind, at in zip(kinds, rows, strict=True)])
            for part in (0, 1)
        )
        return cls(rows, successes, trials)


@dataclass(frozen=True)
class JointLikelihood(Likelihood):
    """`offset` and `basis` give the curve in every row. The errors' coefficients follow theirs.

    Its counts are the machine's yeses; people's verdicts where it was not asked, and after each of
    its outcomes; and how often it declined. People are asked by row and outcome, and so fairly.
    """

    errors: ErrorTerms
    rows: list[Integers]

    @property
    def width(self) -> int:
        return super().width + self.errors.width

    def logits(self, coefficients: Array) -> Array:
        return self._observed(self._by_row(coefficients))

    def linearised(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """A count depends on a few logits of its row, and one column steps each of those."""
        by_row, rows = self._by_row(coefficients[:, None]), np.concatenate(self.rows)
        steps = _STEP * np.eye(len(by_row), len(by_row) + 1, 1)
        stepped = self._observed([each + step for each, step in zip(by_row, steps, strict=True)])
        slopes = (stepped[:, 1:] - stepped[:, :1]) / _STEP
        errors = (slopes[:, [at]] * t.basis[rows] for at, t in enumerate(self.errors.terms, 1))
        return stepped[:, 0], np.hstack([slopes[:, :1] * self.basis[rows], sum(errors)])

    def _by_row(self, coefficients: Array) -> list[Array]:
        own, of_errors = np.split(coefficients, [super().width])
        return [_logits(Terms(self.offset, self.basis), own), *self.errors.logits(of_errors)]

    def _observed(self, by_row: list[Array]) -> Array:
        odds, (relevant, other) = np.exp(by_row[0]), OutcomeRates.of(by_row[1:])
        relevant = [odds * each for each in relevant]
        no, yes, *declined = map(np.add, relevant, other)
        kinds = [(yes, no), (odds, np.ones_like(odds)), *zip(relevant, other, strict=True)]
        kinds += [(each, no + yes) for each in declined]
        pairs = zip(kinds, self.rows, strict=True)
        return np.concatenate([np.log(above[at] / below[at]) for (above, below), at in pairs])


def _agreement(*after: tuple[Floats, Floats]) -> float:
    """From 0 to 1, by people's relevant and labelled texts after a no and after a yes.

    It is the size of Yule's Q, which does not change when a yes is checked more often.
    """
    found, read = np.sum(after, axis=2).T
    if not read.all():
        return 0.0
    # One more text of each kind, shared out evenly, keeps a few verdicts from deciding it.
    odds = (found + read / read.sum()) / (read - found + read / read.sum())
    return float(abs(odds[1] - odds[0]) / odds.sum())


def _logits(terms: Terms, coefficients: Array) -> Array:
    kind = coefficients.dtype
    logits = terms.offset[:, None].astype(kind) + terms.basis.astype(kind) @ coefficients
    return np.asarray(logits.clip(-_FARTHEST, _FARTHEST))
