"""Warns, on each estimate that spans one, of records that Kafka deleted unread."""

from collections.abc import Sequence

from scalstream.messages import Estimate
from scalstream.status import Status
from scalstream.store.rows import Gap


def marked(estimate: Estimate, gaps: Sequence[Gap]) -> Estimate:
    if not (lost := sum(gap.records for gap in gaps if _spans(estimate, gap))):
        return estimate
    warning = (
        f"Kafka deleted up to {lost:,} records of this stretch before they were read."
        " They raised no alert, and these figures leave them out."
    )
    return estimate.model_copy(update={"warnings": [*estimate.warnings, warning]})


def marked_status(status: Status, gaps: Sequence[Gap]) -> Status:
    if not gaps:
        return status
    watches = [
        watch.model_copy(
            update={
                name: marked(estimate, gaps)
                for name in ("stream_estimate", "audit_estimate")
                if (estimate := getattr(watch, name))
            }
        )
        for watch in status.watches
    ]
    return status.model_copy(update={"watches": watches})


def _spans(estimate: Estimate, gap: Gap) -> bool:
    if gap.documents_seen >= estimate.documents_seen:
        return False
    if estimate.kind == "audit":  # its `documents` are only a sample of its window
        return estimate.window_start.timestamp() <= gap.noticed
    return estimate.documents_seen - estimate.documents <= gap.documents_seen
