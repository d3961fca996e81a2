"""Routes for what has happened: estimates, audits with their reports, and recent alerts."""

from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import APIRouter, Depends, HTTPException, Query
from fastapi.responses import HTMLResponse

from scalstream.messages import Alert, Estimate, Model
from scalstream.report.audit import audit_report, file_name
from scalstream.status import AuditProgress
from scalstream.store.alerts.table import RECENT_ALERTS
from scalstream.store.reader import past_audit, past_estimates, recent_alerts
from scalstream.web.explanations import Word, as_words
from scalstream.web.guard import Guard
from scalstream.web.ports import Daemon, refusals, watch_statuses

Limit = Annotated[int, Query(ge=1, le=10_000)]
REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'; sandbox"


class Estimates(Model):
    """Published estimates."""

    estimates: list[Estimate]
    """Newest first."""


class RunningAudit(AuditProgress):
    """How far a watch's audit is."""

    watch: str


class Audits(Model):
    """Running and finished audits."""

    running: list[RunningAudit]
    finished: list[Estimate]
    """Newest first."""


class AuditRequest(Model):
    """The watch to audit."""

    watch: str


class ExplainedAlert(Alert):
    """An alert, with the words behind it."""

    words: list[Word]
    """Those that raise its score most, strongest first, under the watch's model as it is now."""


class Alerts(Model):
    """Recent alerts."""

    alerts: list[ExplainedAlert]
    """Newest first."""


def history_routes(daemon: Daemon, guard: Guard) -> APIRouter:
    router = APIRouter(prefix="/api/v1")
    viewer, admin = [Depends(guard.needs("viewer", "admin"))], [Depends(guard.needs("admin"))]

    @router.get("/estimates", dependencies=viewer)
    def estimates(
        watch: str | None = None,
        kind: Literal["stream", "audit"] | None = None,
        limit: Limit = 100,
        spread: Annotated[bool, Query(description="Space them over all that are kept.")] = False,
    ) -> Estimates:
        """The estimates that were published. A removed watch's stay until they are pruned."""
        found = past_estimates(daemon.state, watch, kind, limit, spread)
        if not found:
            watch_statuses(daemon, watch)
        return Estimates(estimates=found)

    @router.get("/audits", dependencies=viewer)
    def audits(watch: str | None = None, limit: Limit = 100) -> Audits:
        """The audits that are running, and the results of earlier ones."""
        running = [
            RunningAudit(watch=status.name, **dict(status.audit))
            for status in watch_statuses(daemon, watch)
            if status.audit
        ]
        return Audits(running=running, finished=past_estimates(daemon.state, watch, "audit", limit))

    @router.post("/audits", dependencies=admin, status_code=202)
    def start_audit(request: AuditRequest) -> Audits:
        """Start an audit. 409 if one is running, or there are too few documents."""
        with refusals():
            daemon.start_audit(request.watch)
        return audits(request.watch, limit=1)

    @router.delete("/audits", dependencies=admin, status_code=204)
    def cancel_audit(watch: str, id: str | None = None) -> None:
        """End the watch's running audit without a result. With `id`, only if it is that one."""
        with refusals():
            daemon.cancel_audit(watch, id)

    @router.get("/audits/{id}/report", dependencies=viewer, response_class=HTMLResponse)
    def report(id: str) -> HTMLResponse:
        """A finished audit as one self-contained page."""
        if (audit := past_audit(daemon.state, id)) is None:
            raise HTTPException(404, "no finished audit has this id")
        with refusals():
            query = daemon.history_of(audit.watch).query_at(audit.watch_revision)
        headers = {
            "Content-Security-Policy": REPORT_POLICY,
            "Content-Disposition": f"inline; filename*=UTF-8''{quote(file_name(audit))}",
        }
        return HTMLResponse(audit_report(audit, query), headers=headers)

    @router.get("/alerts", dependencies=viewer)
    def alerts(
        watch: str | None = None, limit: Annotated[int, Query(ge=1, le=RECENT_ALERTS)] = 20
    ) -> Alerts:
        """The latest alerts, for a person to look at. The alerts' topic or file has them all."""
        watch_statuses(daemon, watch)
        with refusals():
            explainers = daemon.explainers()

        def explained(alert: Alert) -> ExplainedAlert:
            found = explainers[alert.watch].words(alert.text) if alert.watch in explainers else []
            return ExplainedAlert(**dict(alert), words=as_words(found))

        return Alerts(alerts=list(map(explained, recent_alerts(daemon.state, watch, limit))))

    return router
