"""Prevalence, recall and precision of a window: draw what the unlabelled documents were."""

from dataclasses import dataclass, field, replace

import numpy as np

from scalstream.estimation.cells import unpack
from scalstream.estimation.evidence import Census, Evidence, RowDraws
from scalstream.estimation.posterior import Floats, interval_of
from scalstream.messages import HighPriority, Interval
from scalstream.sampling.ranks import RANK_CENTRES

_PRIOR_DOMINATED_WIDTH = 0.25
"""A wider interval may hold both a poor recall of 0.65 and a good one of 0.90."""
_SLIP_PRIOR = 0.3, 30.0
_TAIL_RANK = 0.1


@dataclass(frozen=True)
class Figures:
    prevalence: Interval | None = None
    recall: Interval | None = None
    precision: Interval | None = None
    high: HighPriority | None = None
    withheld: str | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def prior_dominated(self) -> bool:
        recall = self.recall
        return recall is not None and recall.high - recall.low > _PRIOR_DOMINATED_WIDTH


def draw_relevant(evidence: Evidence, chances: RowDraws, random: np.random.Generator) -> Floats:
    """Relevant arrivals with a high alert, a low one and none, in each draw of `chances`."""
    seen, draws = evidence.sightings, chances.shared.shape[1]
    unanswered = np.isnan(evidence.verdicts)
    # A text without a verdict is drawn once for all of its copies.
    apart, unlabelled = evidence.apart, chances.pooled(evidence.unlabelled)
    counted = seen.copies * apart[seen.texts]
    rest = unlabelled > 0
    found = random.binomial(unlabelled[rest, None].astype(np.int64), chances.shared[rest])

    row_of_text = np.zeros(len(unanswered), np.intp)
    row_of_text[seen.texts] = seen.rows
    doubtful = apart & (evidence.verdicts != 0) & (evidence.verdicts != 1)
    beliefs = np.where(
        unanswered[doubtful, None],
        chances.shared[chances.of_row[row_of_text[doubtful]]],
        evidence.verdicts[doubtful, None],
    )
    relevant = random.random(beliefs.shape) < beliefs
    certain = evidence.verdicts == 1

    totals = []
    for side in (evidence.high, evidence.alerted & ~evidence.high, ~evidence.alerted):
        copies = evidence.by_text(counted * side[seen.rows])
        scatter = np.sqrt(evidence.by_text(seen.variances * side[seen.rows])[certain].sum())
        known = (copies[certain].sum() + scatter * random.standard_normal(draws)).clip(0)
        total = (
            known + copies[doubtful] @ relevant + found[chances.pooled(side)[rest] > 0].sum(axis=0)
        )
        total += _overlooked(evidence, total, random)
        totals.append(total.clip(max=evidence.documents[side].sum()))
    return np.array(totals)


def _overlooked(evidence: Evidence, found: Floats, random: np.random.Generator) -> Floats:
    """Relevant documents that reviewers turned down by mistake, at the rate that checks show."""
    overlooked, checked = evidence.rechecks
    if not checked:
        return np.zeros(len(found))
    rate = random.beta(
        overlooked + _SLIP_PRIOR[0], checked - overlooked + _SLIP_PRIOR[1], len(found)
    )
    return random.poisson(found * rate / (1 - rate)).astype(np.float64)


def figures_of(evidence: Evidence, relevant: Floats) -> Figures:
    """`relevant` comes from `draw_relevant`."""
    if np.isnan(evidence.verdicts).all():
        return Figures(withheld="No document of this window has a verdict yet.")
    high_caught, low_caught, missed = relevant
    figures = figures_from(evidence, high_caught + low_caught, missed)
    if (evidence.verdicts > 0).any():
        alerts = evidence.documents[evidence.high].sum()
        return replace(figures, high=HighPriority(
            alerts=int(alerts),
            recall=interval_of(high_caught / relevant.sum(axis=0).clip(1)),
            precision=interval_of((high_caught / alerts).clip(max=1)) if alerts else None,
        ))  # fmt: skip
    assert figures.prevalence
    high = max(figures.prevalence.high, _most_unseen(evidence))
    return Figures(
        Interval(value=figures.prevalence.value, low=0.0, high=high),
        precision=figures.precision,
        withheld="Nothing relevant was found in this window, so there is no recall to give.",
    )


def _most_unseen(evidence: Evidence) -> float:
    """With nothing found, the ranking may be useless: bound the share by the tail's labels."""
    in_tail = RANK_CENTRES[unpack(evidence.cells)[0]] > _TAIL_RANK
    labels = evidence.labels[1][in_tail].sum()
    unread = 1 - evidence.copies[evidence.verdicts == 0].sum() / evidence.documents.sum()
    return float(unread * (1 - 0.05 ** (1 / labels) if labels else 1))


def figures_from(census: Census, caught: Floats, missed: Floats) -> Figures:
    alerts = census.documents[census.alerted].sum()
    return Figures(
        prevalence=interval_of((caught + missed) / census.documents.sum()),
        recall=interval_of(caught / (caught + missed).clip(1)),
        precision=interval_of((caught / alerts).clip(max=1)) if alerts else None,
        withheld=None if alerts else "No alert was sent, so there is no precision to give.",
    )
