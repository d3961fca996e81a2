"""The slow step of an estimate: fit the curve, place the threshold and draw the figures."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from scalstream.engine.labelling.watch_cases import FEWEST_RELEVANT
from scalstream.estimation.curve import Curve
from scalstream.estimation.evidence import Evidence
from scalstream.estimation.figures import Figures, draw_relevant, figures_of
from scalstream.estimation.forecast import budget_advice, factor_needed
from scalstream.estimation.threshold import Goal, Outlook, aim
from scalstream.sampling.ranks import RANK_CENTRES, RankTable

_DRAWS_FOR_FIGURES = 600
_DRAWS_FOR_THRESHOLD = 150


@dataclass(frozen=True)
class CurveJob:
    """One watch's fit. Without figures it only moves the threshold, and is cheaper."""

    evidence: Evidence
    table: RankTable
    goal: Goal
    seed: int
    with_figures: bool
    watch: int
    turn: int
    """Rises once in each length of the window."""

    def run(self, cache: dict[str, Any]) -> tuple[Outlook | None, Figures]:
        random = np.random.default_rng(self.seed)
        curve = Curve.fit(self.evidence, *self.evidence.labels)
        draws = _DRAWS_FOR_FIGURES if self.with_figures else _DRAWS_FOR_THRESHOLD
        coefficients = curve.posterior.draw(draws, random)
        informed = self.evidence.relevant_drawn >= FEWEST_RELEVANT
        scores = self.table.score_at(RANK_CENTRES)
        outlook = aim(curve, coefficients, scores, self.goal) if informed else None
        if not self.with_figures:
            return outlook, Figures()
        relevant = draw_relevant(self.evidence, curve.terms.chances(coefficients), random)
        figures = figures_of(self.evidence, relevant)
        if figures.prior_dominated:
            labels = int((~np.isnan(self.evidence.verdicts)).sum())
            # The advice is rough, and costs more than the estimate, so it serves for a while.
            name, basis = f"advice {self.watch}", (self.turn, labels.bit_length())
            if name not in cache or cache[name][0] != basis:
                cache[name] = basis, factor_needed(self.evidence, curve, labels, random)
            figures.warnings.append(budget_advice(self.evidence, labels, cache[name][1]))
        return outlook, figures
