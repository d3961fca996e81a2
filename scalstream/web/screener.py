"""A screener's HTTP: health checks and metrics, and no more."""

import time
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from fastapi import FastAPI

from scalstream.web.guard import Guard
from scalstream.web.metrics import Family, Rows, SnapshotCollector
from scalstream.web.pages import protect
from scalstream.web.routes.monitoring import monitoring_routes


class ScreenerStatus(NamedTuple):
    """The snapshot behind a screener's health checks and metrics."""

    problem: str | None
    policy_time: float | None = None
    partitions: int = 0
    documents: int = 0
    alerts: Counter[str] = Counter()  # noqa: RUF012 (it is never changed)
    digest_bytes: int = 0


def _policy_age(status: ScreenerStatus) -> Rows:
    return [(status.policy_time and max(time.time() - status.policy_time, 0),)]


# fmt: off
SCREENER_FAMILIES = (
    Family("screener_policy_age_seconds", (),
           "In `screen`: the age of the policy in use. It grows while the coordinator is away.",
           _policy_age),
    Family("screener_working", (), "In `screen`: 0 while it cannot screen.",
           lambda status: [(not status.problem,)]),
    Family("screener_partitions", (), "In `screen`: partitions assigned to it.",
           lambda status: [(status.partitions,)]),
    Family("screener_documents_total", (), "In `screen`: documents screened since it started.",
           lambda status: [(status.documents,)]),
    Family("screener_alerts_total", ("watch",), "In `screen`: alerts sent since it started.",
           lambda status: status.alerts.items()),
    Family("screener_digest_bytes_total", (), "In `screen`: bytes sent to the coordinator.",
           lambda status: [(status.digest_bytes,)]),
)
# fmt: on


def create_screener_app(
    status: Callable[[], ScreenerStatus], is_stuck: Callable[[], bool], guard: Guard
) -> FastAPI:
    app = FastAPI(openapi_url=None)
    protect(app, guard)
    routes = monitoring_routes(
        stuck=lambda: ["screening"] if is_stuck() else [],
        troubled=lambda: ["screening"] if status().problem else [],
        collector=SnapshotCollector(status, SCREENER_FAMILIES),
        guard=guard,
    )
    app.include_router(routes)
    return app
