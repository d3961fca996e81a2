"""How often the known documents were called relevant in each context, and whether that differs.

The unit is the block: three reviewers who saw one topic's known documents, each in another context.
The verdicts of one batch share a reviewer, so they are not independent.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from scalstream.messages import Interval, Verdict
from scalstream.offline.context_study.design import CONTEXTS, Context, Design

Verdicts = dict[tuple[int, int], Verdict]
"""By the assignment's number and the place in its batch."""
Floats = NDArray[np.float64]

FEWEST_BLOCKS = 6
"""With fewer, no result can reach p < 0.05."""
_RESAMPLES = 19_999
_YES = {"relevant": 1.0, "not_relevant": 0.0}


@dataclass(frozen=True)
class Contrast:
    """How much more often the same documents were called relevant than under CAL."""

    difference: Interval
    p: float
    """Two-sided, from swapping the two contexts within blocks at random."""


@dataclass(frozen=True)
class ContextResult:
    """How the known documents were judged in one context."""

    richness: float
    """The share of its batches that the corpus labels relevant."""
    rate: Interval
    against_cal: Contrast | None
    gained: int
    """Pairs of verdicts that were relevant here and not under CAL."""
    lost: int
    paper_p: float
    """The paper's paired binomial test on those, which takes every pair to be independent."""


@dataclass(frozen=True)
class Findings:
    """The result of a study."""

    block_rates: Floats
    """A row for each block, and a column for each context."""
    block_topics: list[str]
    documents: int
    """Known documents with a verdict in all three contexts, counted once in each block."""
    contexts: dict[Context, ContextResult]
    effect: Contrast
    """SPL against CAL, the planned comparison. SAL's richness depends on the classifier."""


def analyse(design: Design, verdicts: Verdicts) -> Findings | None:
    """None before two blocks have a known document with all three verdicts."""
    blocks = {
        first: block
        for first in range(0, len(design.assignments), 3)
        if len(block := _block(design, verdicts, first))
    }
    if len(blocks) < 2:
        return None
    rates = np.array([block.mean(axis=0) for block in blocks.values()])
    pairs = np.concatenate(list(blocks.values()))
    contrasts = {CONTEXTS[at]: _contrast(rates[:, at] - rates[:, 0]) for at in (1, 2)}
    contexts = {}
    for column, context in enumerate(CONTEXTS):
        shown = [e for first in blocks for e in design.batch(design.assignments[first + column])]
        gained, lost = (int((pairs[:, column] - pairs[:, 0] == sign).sum()) for sign in (1, -1))
        contexts[context] = ContextResult(
            richness=sum(entry.relevant for entry in shown) / len(shown),
            rate=_mean(rates[:, column], lowest=0),
            against_cal=contrasts.get(context),
            gained=gained,
            lost=lost,
            paper_p=stats.binomtest(gained, gained + lost).pvalue if gained + lost else 1.0,
        )
    topics = [design.topics[design.assignments[first].topic].name for first in blocks]
    return Findings(rates, topics, len(pairs), contexts, contrasts["spl"])


def _block(design: Design, verdicts: Verdicts, first: int) -> Floats:
    """A document that anyone skipped is left out of all three contexts, to keep them comparable."""
    rows = [
        [verdicts.get((first + column, place), "skip") for column in range(3)]
        for place, entry in enumerate(design.batch(design.assignments[first]))
        if entry.known
    ]
    return np.array([[_YES[verdict] for verdict in row] for row in rows if "skip" not in row])


def _contrast(differences: Floats) -> Contrast:
    # Swapping a block's two contexts flips the sign of its difference.
    test = stats.permutation_test(
        [differences],
        lambda flipped, axis: flipped.mean(axis).round(12),
        permutation_type="samples",
        n_resamples=_RESAMPLES,
        random_state=np.random.default_rng(0),
    )
    return Contrast(_mean(differences, lowest=-1), float(test.pvalue))


def _mean(by_block: Floats, lowest: float) -> Interval:
    """Student's interval."""
    mean, reach = by_block.mean(), stats.t.ppf(0.975, len(by_block) - 1) * stats.sem(by_block)
    return Interval(value=mean, low=max(mean - reach, lowest), high=min(mean + reach, 1))
