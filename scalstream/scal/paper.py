"""The estimator as published: steps 16 and 20, and section 4's threshold."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from scalstream.estimation.posterior import Floats
from scalstream.messages import Interval, PaperFigures
from scalstream.scal.result import AuditFigures
from scalstream.scal.sample import Sample

Target = float | Literal["f1"]

_POSITIVE_BIAS = 1.05
_DRAWS = 2000


def paper_figures(sample: Sample, target: Target) -> PaperFigures:
    consumed = sample.by_batch(sample.copies).cumsum()
    found = _relevant_by_batch(sample)
    return PaperFigures(
        prevalence=min(1.0, _POSITIVE_BIAS * found.sum() / consumed[-1]),  # step 20
        threshold_rank=int(consumed[_last_batch(sample, target)]) if found.any() else 0,
    )


def estimate_as_published(
    sample: Sample, scores: NDArray[np.float32], target: Target, random: np.random.Generator
) -> AuditFigures:
    """The paper gives no intervals, so these are the textbook's for a stratified sample."""
    rank, last = paper_figures(sample, target).threshold_rank, _last_batch(sample, target)
    found = _relevant_by_batch(sample)
    noise = random.standard_normal((_DRAWS, len(found))) * np.sqrt(_variances(sample))
    # Row 0 is the estimate itself.
    running = np.vstack([found, found + noise]).cumsum(axis=1).clip(1e-9)
    relevant, caught = _POSITIVE_BIAS * running[:, -1], running[:, last]
    return AuditFigures(
        threshold=float(np.sort(np.repeat(scores, sample.copies))[-rank]),
        prevalence=_around_first(relevant / sample.copies.sum()),
        recall=_around_first(caught / relevant),
        precision=_around_first(caught / rank),
    )


def _relevant_by_batch(sample: Sample) -> Floats:
    """Step 16: r · B / b."""
    return sample.by_batch(sample.weights * sample.relevant * sample.copies)


def _last_batch(sample: Sample, target: Target) -> int:
    """Section 4's j. A target above 1 / 1.05 is never met, and takes every batch."""
    running = _relevant_by_batch(sample).cumsum()
    relevant = _POSITIVE_BIAS * running[-1]
    if target == "f1":
        batch = np.searchsorted(sample.by_batch(sample.copies).cumsum(), relevant)
    else:
        batch = np.searchsorted(running, target * relevant)
    return min(int(batch), len(running) - 1)


def _variances(sample: Sample) -> Floats:
    weights, values = sample.weights, sample.relevant * sample.copies
    means = sample.by_batch(weights * values) / sample.by_batch(weights).clip(1)
    return sample.by_batch(weights * (weights - 1).clip(0) * (values - means[sample.batches]) ** 2)


def _around_first(shares: Floats) -> Interval:
    shares = shares.clip(0, 1)
    low, high = np.quantile(shares, [0.025, 0.975])
    return Interval(value=shares[0], low=min(low, shares[0]), high=max(high, shares[0]))
