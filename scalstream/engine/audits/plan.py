"""When an audit is due, and how large the budget lets it be."""

from datetime import timedelta

from scalstream.config.engine import AuditSettings
from scalstream.messages import Estimate
from scalstream.scal.conclusion import FEWEST_TO_LEARN_FROM
from scalstream.scal.schedule import label_count

FEWEST_DOCUMENTS = 100
_USUAL_SUBSAMPLE = 30
_SMALLEST_SUBSAMPLE = 5
_SMALLEST_SAMPLE = 5000
_DAYS_WITHOUT_SCHEDULE = 28


def is_due(every: int | timedelta | None, since: tuple[float, int], now: float, seen: int) -> bool:
    if isinstance(every, timedelta):
        return now - since[0] >= every.total_seconds()
    return every is not None and seen - since[1] >= every


def days_allowed(every: int | timedelta | None, documents_per_day: float) -> float:
    if isinstance(every, timedelta):
        return every / timedelta(days=1)
    return every / max(documents_per_day, 1) if every else _DAYS_WITHOUT_SCHEDULE


def audit_size(settings: AuditSettings, available: int, labels: float | None) -> tuple[int, int]:
    """N and n. n gives way first, since halving N saves only seven rounds.

    >>> audit_size(AuditSettings(), 200_000, labels=None), audit_size(AuditSettings(), 200_000, 900)
    ((200000, 30), (200000, 11))
    """
    documents = min(settings.documents or available, available)
    subsample = settings.subsample or _USUAL_SUBSAMPLE
    while labels is not None and label_count(documents, subsample) > labels:
        if not settings.subsample and subsample > _SMALLEST_SUBSAMPLE:
            subsample -= 1
        elif not settings.documents and documents >= 2 * _SMALLEST_SAMPLE:
            documents //= 2
        else:
            break
    return documents, subsample


def warnings(stream: Estimate | None, documents: int) -> list[str]:
    """For an audit of so many documents, given the latest estimate of the stream."""
    if not stream or not stream.prevalence:
        return []
    if (expected := stream.prevalence.value * documents) >= FEWEST_TO_LEARN_FROM:
        return []
    return [
        f"Only about {expected:.0f} of the {documents:,} audited documents should be relevant,"
        " too few to learn from. A larger reservoir_size or window would help."
    ]
