"""Prevalence, recall and precision of a window: draw what the unlabelled documents were."""

from dataclasses import dataclass, field

import numpy as np

from scalstream.estimation.evidence import Evidence
from scalstream.estimation.posterior import Floats, interval_of
from scalstream.messages import Interval

_PRIOR_DOMINATED_WIDTH = 0.35


@dataclass(frozen=True)
class Figures:
    prevalence: Interval | None = None
    recall: Interval | None = None
    precision: Interval | None = None
    withheld: str | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def prior_dominated(self) -> bool:
        recall = self.recall
        return recall is not None and recall.high - recall.low > _PRIOR_DOMINATED_WIDTH


def draw_relevant(evidence: Evidence, chances: Floats, random: np.random.Generator) -> Floats:
    """Relevant arrivals with an alert, and those without, for each column of `chances`."""
    seen, draws = evidence.sightings, chances.shape[1]
    unanswered = np.isnan(evidence.verdicts)
    # A text without a verdict is drawn once for all of its copies.
    apart = ~unanswered | (evidence.copies > 1)
    counted = seen.copies * apart[seen.texts]
    unlabelled = (evidence.documents - evidence.by_row(seen.rows, counted)).clip(0).round()
    rest = unlabelled > 0
    found = random.binomial(unlabelled[rest, None].astype(np.int64), chances[rest])

    row_of_text = np.zeros(len(unanswered), np.intp)
    row_of_text[seen.texts] = seen.rows
    doubtful = apart & (evidence.verdicts != 0) & (evidence.verdicts != 1)
    beliefs = np.where(
        unanswered[doubtful, None],
        chances[row_of_text[doubtful]],
        evidence.verdicts[doubtful, None],
    )
    relevant = random.random(beliefs.shape) < beliefs
    certain = evidence.verdicts == 1

    totals = []
    for side in (evidence.alerted, ~evidence.alerted):
        copies = evidence.by_text(counted * side[seen.rows])
        scatter = np.sqrt(evidence.by_text(seen.variances * side[seen.rows])[certain].sum())
        known = (copies[certain].sum() + scatter * random.standard_normal(draws)).clip(0)
        total = known + copies[doubtful] @ relevant + found[side[rest]].sum(axis=0)
        totals.append(total.clip(max=evidence.documents[side].sum()))
    return np.array(totals)


def figures_of(evidence: Evidence, relevant: Floats) -> Figures:
    """`relevant` comes from `draw_relevant`."""
    if np.isnan(evidence.verdicts).all():
        return Figures(withheld="No document of this window has a verdict yet.")
    caught, missed = relevant
    alerts = evidence.documents[evidence.alerted].sum()
    prevalence = interval_of((caught + missed) / evidence.documents.sum())
    precision = interval_of(caught / alerts) if alerts else None
    if not (evidence.verdicts > 0).any():
        return Figures(
            prevalence.model_copy(update={"low": 0.0}),
            precision=precision,
            withheld="Nothing relevant was found in this window, so there is no recall to give.",
        )
    recall = interval_of(caught / (caught + missed).clip(1))
    return Figures(prevalence, recall, precision, None if alerts else "No alert was sent.")
