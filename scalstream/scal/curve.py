"""The default estimator: a smooth curve through the batches, in place of r · B / b.

Texts are grouped into cells by batch, final score and live decision. The chance that a cell's
text is relevant is

    logit p = level + slope · log rank + a Gaussian process over log rank + a shift for the batch
              + gain · the cell's mean final score + a Gaussian process over that score
              + what its live decision adds

Labelled texts are counted exactly, with all their copies. The rest are drawn from the curve.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import expit

from scalstream.estimation.posterior import (
    Floats,
    Likelihood,
    Posterior,
    interval_of,
    process_basis,
)
from scalstream.scal.paper import Target
from scalstream.scal.result import AuditFigures
from scalstream.scal.sample import Sample

Integers = NDArray[np.int64]

_DRAWS = 1000
_CELLS_AT_ONCE = 500
_BIN_GROWTH = 1.06
# In standard deviations. Aiming exactly at the target leaves half of all corpora just short of it.
_CAUTION = 0.15
# The prior, in logits. Log rank is measured from the top twentieth of the texts.
_PIVOT = np.log(0.05)
_LEVEL_SD = 3.0
_SLOPE, _SLOPE_SD = -0.9, 0.5
_PROCESS_SD, _PROCESS_LENGTH = 1.0, 1.3
_BATCH_SD = 0.3
_GAIN, _GAIN_SD = 1.0, 0.5
_SCORE_PROCESS_SD, _SCORE_PROCESS_LENGTH = 0.6, 2.0
_SCORE_GRID = np.linspace(-10, 10, 81)
# Within a batch, the final model separates unlabelled texts a little better than held-out scores
# separate labelled ones, which steered the later rounds. No label can measure by how much.
_EXTRA_GAIN, _EXTRA_GAIN_SD = 0.2, 0.45
_ALERTED_SD, _ALERTED_TILT_SD = 2.0, 0.5


@dataclass(frozen=True)
class _Cells:
    """Groups of texts that the curve cannot tell apart."""

    of_text: Integers
    member: Integers
    """One text of each cell."""
    sizes: Integers

    @classmethod
    def group(cls, *columns: Integers | NDArray[np.bool_]) -> "_Cells":
        of_text = np.zeros(len(columns[0]), np.int64)
        for column in columns:
            combined = of_text * (int(column.max()) + 1) + column
            _, member, of_text = np.unique(combined, return_index=True, return_inverse=True)
        return cls(of_text, member, np.bincount(of_text))

    def total(self, values: Floats) -> Floats:
        return np.bincount(self.of_text, values).astype(np.float64)


def estimate_by_curve(
    sample: Sample,
    scores: NDArray[np.float32],
    target: Target,
    random: np.random.Generator,
    *,
    confident: bool = False,
    alerted_copies: Integers | None = None,
    audited_scores: NDArray[np.float32] | None = None,
) -> AuditFigures:
    """`scores` must be held out: a model flatters the texts that it was trained on.

    Recall and precision are those on new documents, unless `audited_scores` are to be cut instead.
    """
    alerts = np.zeros_like(sample.copies) if alerted_copies is None else alerted_copies
    bins, thresholds = _score_bins(scores if audited_scores is None else audited_scores)
    cells = _Cells.group(
        sample.batches, bins, sample.labelled, sample.relevant, sample.copies, alerts
    )
    drawn = _draw_relevant_texts(sample, cells, scores, alerts / sample.copies, random)

    # Each row is a bin, from the highest down, and each column a draw.
    copies = sample.copies[cells.member].astype(drawn.dtype)  # or the draws would be copied
    documents_by_bin = csr_array((copies, (bins[cells.member], np.arange(len(cells.sizes)))))
    relevant = documents_by_bin @ drawn
    others = (documents_by_bin @ cells.sizes)[:, None] - relevant
    total = relevant.sum(axis=0)
    if audited_scores is None:
        relevant, others = _in_new_documents(relevant, others, random)
    caught, flagged = relevant.cumsum(axis=0), (relevant + others).cumsum(axis=0)
    recalls = caught / caught[-1]
    if target == "f1":
        chosen = (caught / (caught[-1] + flagged)).mean(axis=1).argmax()
    elif confident:
        chosen = (np.quantile(recalls, 0.025, axis=1, method="lower") >= target).argmax()
    else:
        chosen = (recalls.mean(axis=1) - _CAUTION * recalls.std(axis=1) >= target).argmax()
    live_recalls = alerts[cells.member].astype(drawn.dtype) @ drawn / total
    return AuditFigures(
        threshold=float(thresholds[chosen]),
        prevalence=interval_of(total / sample.copies.sum()),
        recall=interval_of(recalls[chosen]),
        precision=interval_of(caught[chosen] / flagged[chosen]),
        live_recall=None if alerted_copies is None else interval_of(live_recalls),
    )


def _in_new_documents(
    relevant: Integers, others: Integers, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """The audited documents are only a sample of their kind: a Bayesian bootstrap of the counts."""
    return random.gamma(relevant), random.gamma(others)


def _score_bins(scores: NDArray[np.float32]) -> tuple[Integers, NDArray[np.float32]]:
    """Each text's bin, in steps of log rank from the top, and each bin's lowest score."""
    steps = np.arange(np.log(len(scores) / 10 + 1) / np.log(_BIN_GROWTH) + 1)
    ranks = (10 * _BIN_GROWTH**steps - 10).astype(np.int64).clip(max=len(scores) - 1)
    lowest = np.unique(np.sort(scores)[::-1][ranks])
    return len(lowest) - np.searchsorted(lowest, scores, side="right"), lowest[::-1]


def _draw_relevant_texts(
    sample: Sample,
    cells: _Cells,
    scores: NDArray[np.float32],
    alerted: Floats,
    random: np.random.Generator,
) -> NDArray[np.int32]:
    """The number of relevant texts in each cell, with a column for each draw."""
    offset, basis = _prior(sample, cells, scores, alerted)
    weights = sample.weights
    # Uneven weights are worth fewer labels than even ones: keep Kish's effective sample size.
    worth = sample.by_batch(weights) / sample.by_batch(weights**2).clip(1)
    labels = cells.total(weights * worth[sample.batches])
    known, relevant = sample.labelled[cells.member], sample.relevant[cells.member]
    fitted = known & sample.ranked[cells.member]
    posterior = Posterior.fit(
        Likelihood(offset[fitted], basis[fitted], (labels * relevant)[fitted], labels[fitted])
    )
    coefficients, unknown = posterior.draw(_DRAWS, random), np.flatnonzero(~known)
    drawn = np.repeat((cells.sizes * relevant).astype(np.int32)[:, None], _DRAWS, axis=1)
    for rows in np.array_split(unknown, len(unknown) // _CELLS_AT_ONCE + 1):
        chances = expit(offset[rows, None] + basis[rows] @ coefficients)
        drawn[rows] = random.binomial(cells.sizes[rows, None], chances)
    return drawn


def _prior(
    sample: Sample, cells: _Cells, scores: NDArray[np.float32], alerted: Floats
) -> tuple[Floats, Floats]:
    """The offset and basis of `Likelihood`, with a row for each cell."""
    sizes = np.bincount(sample.batches)
    log_ranks = np.log((sizes.cumsum() - sizes / 2 + 3) / (sizes.sum() + 3)) - _PIVOT
    batch = sample.batches[cells.member]
    log_rank, decision = log_ranks[batch], alerted[cells.member]
    score = cells.total(scores.astype(np.float64)) / cells.sizes
    batch_scores = sample.by_batch(scores.astype(np.float64)) / sizes.clip(1)
    unlabelled_lead = (score - batch_scores[batch]) * ~sample.labelled[cells.member]
    grid_place = np.searchsorted(_SCORE_GRID[:-1], score)
    columns = [
        np.full(len(batch), _LEVEL_SD),
        _SLOPE_SD * log_rank,
        _process(log_ranks, _PROCESS_SD, _PROCESS_LENGTH)[batch],
        _BATCH_SD * np.eye(len(sizes))[batch],
        _GAIN_SD * score,
        _process(_SCORE_GRID, _SCORE_PROCESS_SD, _SCORE_PROCESS_LENGTH)[grid_place],
        _EXTRA_GAIN_SD * unlabelled_lead,
        _ALERTED_SD * decision,
        _ALERTED_TILT_SD * decision * log_rank,
    ]
    offset = _SLOPE * log_rank + _GAIN * score + _EXTRA_GAIN * unlabelled_lead
    return offset, np.column_stack(columns)


def _process(places: Floats, sd: float, length: float) -> Floats:
    return process_basis(sd**2 * np.exp(-0.5 * ((places[:, None] - places) / length) ** 2))
