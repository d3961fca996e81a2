"""What a machine judge's verdicts say of the documents that people have not judged."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from scalstream.estimation.curve import Curve
from scalstream.estimation.evidence import Evidence, MachineEvidence, Outcome, RowDraws
from scalstream.estimation.figures import Figures
from scalstream.estimation.machine_errors import ErrorTerms, OutcomeRates
from scalstream.estimation.posterior import Floats, interval_of
from scalstream.messages import HighPriority, Interval
from scalstream.sampling.ranks import RANK_BINS


@dataclass(frozen=True)
class MachineReliability:
    """How the machine's verdicts compare with people's, over one watch's window."""

    relevant: list[list[float]]
    """By outcome and rank bin, its chance on a relevant arrival to come."""
    other: list[list[float]]
    """And on an irrelevant one. Both lack `DECLINED` if it has declined nothing."""
    compared: int
    """Texts that both have judged."""
    recall: Interval | None
    precision: Interval | None
    false_alarms: Interval | None


@dataclass(frozen=True)
class MachineStage:
    """Draws of the machine's errors in each row, to go with the curve's draws column by column."""

    evidence: Evidence
    said: MachineEvidence
    rates: OutcomeRates
    to_come: OutcomeRates

    @classmethod
    def of(cls, evidence: Evidence, curve: Curve, coefficients: Floats) -> "MachineStage | None":
        """`coefficients` are those of the errors. None without a machine."""
        if evidence.machine is None or (errors := curve.errors) is None:
            return None
        bins = np.arange(RANK_BINS)
        to_come = ErrorTerms.of(curve.prior, bins, 0 * bins, errors.declines).rates(coefficients)
        return cls(evidence, evidence.machine, errors.rates(coefficients), to_come)

    def of_the_unlabelled(self, whole_rows: RowDraws) -> RowDraws:
        """From the chances for whole rows to those for what people have left of them."""
        chances = whole_rows.by_row
        evidence, said, outcomes = self.evidence, self.said, range(len(self.rates.other))
        taken = [self._by_row(evidence.apart & (said.outcomes == each)) for each in outcomes]
        left = (said.counts[: len(taken)] - taken).clip(0)
        shares = left / np.maximum(evidence.unlabelled, left.sum(axis=0)).clip(1)
        changes = (shares[o, :, None] * (self._given(o, chances) - chances) for o in outcomes)
        return RowDraws.of(np.asarray(chances + sum(changes)).clip(0, 1))

    def with_raised(
        self, figures: Figures, chances: Floats, relevant: Floats, random: np.random.Generator
    ) -> Figures:
        """Count the alerts that it raised as high. `relevant` comes from `draw_relevant`."""
        said, beliefs = self.said, self.evidence.verdicts
        if figures.high is None or not said.raised.any():
            return figures
        if_yes, judged = self._given(Outcome.YES, chances), said.was_raised & ~np.isnan(beliefs)
        rest = (said.raised - self._by_row(judged)).astype(np.int64)
        among_them = random.binomial(rest[rest > 0, None], if_yes[rest > 0]).sum(axis=0)
        among_them += (random.random((len(among_them), judged.sum())) < beliefs[judged]).sum(axis=1)
        caught = relevant[0] + np.minimum(among_them, relevant[1])
        alerts = figures.high.alerts + int(said.raised.sum())
        return replace(figures, high=HighPriority(
            alerts=alerts,
            recall=interval_of(caught / relevant.sum(axis=0).clip(1)),
            precision=interval_of((caught / alerts).clip(max=1)),
        ))  # fmt: skip

    def reliability(self, chances: Floats) -> MachineReliability:
        """The figures are over all that it was asked about. Each needs people's verdicts."""
        outcomes, people, asked = (
            self.said.outcomes,
            self.evidence.verdicts,
            self.said.counts.sum(0),
        )
        both = np.isin(outcomes, (Outcome.NO, Outcome.YES)) & ~np.isnan(people)
        hits = asked @ (chances * self.rates.relevant[Outcome.YES])
        alarms = asked @ ((1 - chances) * self.rates.other[Outcome.YES])

        def share(part: Floats, whole: Floats, measured: NDArray[np.bool_]) -> Interval | None:
            return interval_of(part / whole.clip(1e-12)) if measured[both].any() else None

        relevant, other = (np.median(each, axis=2).round(6).clip(1e-6) for each in self.to_come)
        return MachineReliability(
            relevant.tolist(),
            other.tolist(),
            compared=int(both.sum()),
            recall=share(hits, asked @ chances, people > 0.5),
            precision=share(hits, hits + alarms, outcomes == Outcome.YES),
            false_alarms=share(alarms, asked @ (1 - chances), people <= 0.5),
        )

    def _given(self, outcome: int, chances: Floats) -> Floats:
        """Each row's chance of relevance after this outcome, by Bayes's rule."""
        relevant = chances * self.rates.relevant[outcome]
        given: Floats = relevant / (relevant + (1 - chances) * self.rates.other[outcome])
        return given

    def _by_row(self, texts: NDArray[np.bool_]) -> Floats:
        rows = self.said.rows[texts]
        return self.evidence.by_row(rows, np.ones(len(rows)))
