"""The dashboard's own route. It words the figures as reports do, and is no part of the API."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from scalstream.messages import Estimate, Interval, Model
from scalstream.report.words import alert_load, headline, percent, percent_ends
from scalstream.status import Status, WatchStatus
from scalstream.store.reader import past_estimates
from scalstream.web.guard import Guard
from scalstream.web.ports import Daemon

_PLOTTED = 150
_AUDITS = 12
_Credentials = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


class Worded(Model):
    """A figure and its interval, as text."""

    value: str
    ends: str


class WordedAudit(Model):
    """An audit's result, with a sentence that sums it up."""

    estimate: Estimate
    headline: str


class Summary(Model):
    """A watch's line in the list."""

    name: str
    phase: str
    headline: str


class Detail(Model):
    """All that is shown of the selected watch."""

    status: WatchStatus
    headline: str
    load: str
    """How much alerts, and what the high-priority alerts catch."""
    figures: dict[str, Worded | None]
    history: list[Estimate]
    """Oldest first."""
    audits: list[WordedAudit]
    """Newest first."""


class Overview(Model):
    """All that the dashboard shows."""

    may_edit: bool
    problems: dict[str, str]
    documents_seen: int
    labels_allowed: float
    labels_requested: int
    labels_per_week: float | None
    labels_pending: int
    watches: list[Summary]
    selected: Detail | None


def dashboard_routes(daemon: Daemon, guard: Guard) -> APIRouter:
    router = APIRouter(prefix="/api/pages", include_in_schema=False)

    def is_admin(given: HTTPAuthorizationCredentials | None) -> bool:
        try:
            guard.needs("admin")(given)
        except HTTPException:
            return False
        return True

    @router.get("/overview", dependencies=[Depends(guard.needs("viewer", "admin"))])
    def overview(given: _Credentials, watch: str | None = None) -> Overview:
        """With the named watch in detail, or else the first."""
        snapshot = daemon.snapshot()
        status, watches = snapshot.engine, snapshot.engine.watches
        chosen = next(iter([each for each in watches if each.name == watch] or watches), None)
        return Overview(
            may_edit=is_admin(given),
            problems=snapshot.problems,
            documents_seen=status.documents_seen,
            labels_allowed=status.labels_allowed,
            labels_requested=_spent(status),
            labels_per_week=status.labels_per_week,
            labels_pending=sum(each.labels_pending for each in watches),
            watches=[
                Summary(name=each.name, phase=each.phase, headline=_headline(each, status))
                for each in watches
            ],
            selected=_detail(daemon, chosen, status) if chosen else None,
        )

    return router


def _spent(status: Status) -> int:
    """Audits come on top of a budget that is a share of the documents."""
    return sum(
        count
        for watch in status.watches
        for purpose, count in watch.labels_requested.items()
        if status.labels_per_week or purpose != "audit"
    )


def _detail(daemon: Daemon, watch: WatchStatus, status: Status) -> Detail:
    audits = past_estimates(daemon.state, watch.name, "audit", _AUDITS)
    return Detail(
        status=watch,
        headline=_headline(watch, status),
        load=" ".join(alert_load(watch)),
        figures={
            name: _worded(getattr(watch.stream_estimate, name, None))
            for name in ("prevalence", "recall", "precision")
        },
        history=past_estimates(daemon.state, watch.name, "stream", _PLOTTED, spread=True)[::-1],
        audits=[WordedAudit(estimate=audit, headline=headline(audit)) for audit in audits],
    )


def _headline(watch: WatchStatus, status: Status) -> str:
    estimate = watch.stream_estimate
    return headline(estimate, status.time) if estimate else "No estimate yet."


def _worded(figure: Interval | None) -> Worded | None:
    return Worded(value=percent(figure.value), ends=percent_ends(figure)) if figure else None
