"""The slow step of an estimate: fit the curve, place the threshold and draw the figures."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from scalstream.engine.labelling.watch_cases import FEWEST_RELEVANT
from scalstream.engine.state.failures import JobKind
from scalstream.estimation.breakdown import BreakdownFigures, Segmentations, broken_down
from scalstream.estimation.campaigns import with_campaigns
from scalstream.estimation.curve import Curve
from scalstream.estimation.evidence import Evidence
from scalstream.estimation.figures import Figures, draw_relevant, figures_of
from scalstream.estimation.forecast import budget_advice, factor_needed
from scalstream.estimation.machine import MachineReliability, MachineStage
from scalstream.estimation.posterior import interval_of
from scalstream.estimation.segments import SegmentModel
from scalstream.estimation.surge import recent_rise, verdicts_show_a_rise
from scalstream.estimation.threshold import RANKS, Expectation, Goal, Outlook
from scalstream.messages import Interval, TradeoffPoint
from scalstream.sampling.ranks import RANK_CENTRES, RankTable

_DRAWS_FOR_FIGURES = 600
_DRAWS_FOR_THRESHOLD = 150
_FEWEST_ALERTS_SHOWN = 5
"""In a window. The trade-off starts there, and doubles at each point."""


@dataclass(frozen=True)
class CurveResult:
    """What one fit has found. With too few relevant draws it has only figures."""

    outlook: Outlook | None
    figures: Figures = field(default_factory=Figures)
    tradeoff: list[TradeoffPoint] | None = None
    rise: Interval | None = None
    rise_is_confirmed: bool = False
    breakdown: BreakdownFigures = field(default_factory=BreakdownFigures)
    reliability: MachineReliability | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class CurveJob:
    """One watch's fit. Without figures it only moves the threshold, and is cheaper."""

    kind: ClassVar[JobKind] = "estimate"

    evidence: Evidence
    table: RankTable
    goal: Goal
    documents_per_day: float
    seed: int
    with_figures: bool
    watch: int
    turn: int
    """Rises once in each length of the window."""
    segmentations: Segmentations = field(default_factory=Segmentations)

    def run(self, cache: dict[str, Any]) -> CurveResult:
        evidence, random = self.evidence, np.random.default_rng(self.seed)
        curve = Curve.of(evidence)
        draws = _DRAWS_FOR_FIGURES if self.with_figures else _DRAWS_FOR_THRESHOLD
        coefficients, of_errors = curve.draw_with_errors(draws, random)
        chances, scores = curve.chances(coefficients), self.table.score_at(RANK_CENTRES)
        expected = None
        if evidence.relevant_drawn >= FEWEST_RELEVANT:
            expected = Expectation.of(evidence, curve, coefficients, chances, scores)
        outlook = expected.aim(self.goal, self.table.documents) if expected else None
        machine = MachineStage.of(evidence, curve, of_errors)
        reliability = machine.reliability(chances.by_row) if machine else None
        if not self.with_figures:
            return CurveResult(outlook, reliability=reliability)
        chances = with_campaigns(evidence, chances, random)
        unlabelled = machine.of_the_unlabelled(chances) if machine else chances
        relevant = draw_relevant(evidence, unlabelled, random)
        figures = figures_of(evidence, relevant)
        if machine:
            figures = machine.with_raised(figures, chances.by_row, relevant, random)
        if figures.prior_dominated:
            figures.warnings.append(self._advice(curve, cache, random))
        model = None
        if self.segmentations and figures.recall:
            model = SegmentModel(evidence, chances, relevant, random)
        breakdown = broken_down(self.segmentations, model)
        if not expected:
            return CurveResult(None, figures, breakdown=breakdown, reliability=reliability)
        rise = recent_rise(evidence, chances), verdicts_show_a_rise(evidence)
        tradeoff = self._tradeoff(expected)
        return CurveResult(outlook, figures, tradeoff, *rise, breakdown, reliability=reliability)

    def _tradeoff(self, expected: Expectation) -> list[TradeoffPoint]:
        return [
            TradeoffPoint(
                alert_share=share,
                alerts_per_day=share * self.documents_per_day,
                recall=interval_of(recalls),
            )
            for share, recalls in zip(RANKS[1::2].tolist(), expected.recalls[1::2], strict=True)
            if share * self.evidence.documents.sum() >= _FEWEST_ALERTS_SHOWN
        ]

    def _advice(self, curve: Curve, cache: dict[str, Any], random: np.random.Generator) -> str:
        labels = int((~np.isnan(self.evidence.verdicts)).sum())
        # The advice is rough, and costs more than the estimate, so it serves for a while.
        name, basis = f"advice {self.watch}", (self.turn, labels.bit_length())
        if name not in cache or cache[name][0] != basis:
            cache[name] = basis, factor_needed(self.evidence, curve, labels, random)
        return budget_advice(self.evidence, labels, cache[name][1])
