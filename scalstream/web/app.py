"""The routes. Those under /api/v1 may gain fields in later releases, and lose none."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Literal, Protocol

from fastapi import Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

from scalstream.messages import Estimate, Model
from scalstream.status import AuditProgress, WatchStatus
from scalstream.store.rows import Snapshot
from scalstream.web.guard import Guard
from scalstream.web.metrics import SnapshotCollector

_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
Limit = Annotated[int, Query(ge=1, le=10_000)]


class Daemon(Protocol):
    """What the routes need. Each method may be called from any thread."""

    def snapshot(self) -> Snapshot: ...

    def stuck_parts(self) -> list[str]: ...

    def estimates(self, watch: str | None, kind: str | None, limit: int) -> list[Estimate]: ...

    def start_audit(self, watch: str) -> None:
        """Returns once it is stored. Raises KeyError, ValueError or TimeoutError."""


class Health(Model):
    ok: bool
    failing: list[str]
    """Parts only: this needs no token. The log and `scalstream status` say why."""


class Watches(Model):
    watches: list[WatchStatus]


class Estimates(Model):
    estimates: list[Estimate]
    """Newest first."""


class RunningAudit(AuditProgress):
    watch: str


class Audits(Model):
    running: list[RunningAudit]
    finished: list[Estimate]
    """Newest first."""


class AuditRequest(Model):
    watch: str


def create_app(daemon: Daemon, guard: Guard) -> FastAPI:
    # The stock documentation pages load scripts from another site.
    app = FastAPI(
        title="scalstream",
        version="1",
        openapi_url="/api/v1/openapi.json",
        docs_url=None,
        redoc_url=None,
    )
    viewer, admin = [Depends(guard.needs("viewer", "admin"))], [Depends(guard.needs("admin"))]
    registry = CollectorRegistry()
    registry.register(SnapshotCollector(daemon.snapshot))
    ProcessCollector(registry=registry)

    @app.middleware("http")
    async def screen(request: Request, route: Callable[[Request], Awaitable[Response]]) -> Response:
        if refusal := guard.refusal(request):
            return JSONResponse({"detail": refusal.detail}, refusal.status_code, _HEADERS)
        response = await route(request)
        response.headers.update(_HEADERS)
        return response

    def health(failing: list[str], response: Response) -> Health:
        response.status_code = 503 if failing else 200
        return Health(ok=not failing, failing=failing)

    def watch_statuses(name: str | None) -> list[WatchStatus]:
        found = [watch for watch in daemon.snapshot().engine.watches if name in (None, watch.name)]
        if name is not None and not found:
            raise HTTPException(404, f"there is no watch named {name!r}")
        return found

    @app.get("/healthz")
    async def healthz(response: Response) -> Health:
        """Fails when a thread is stuck, which a restart may mend."""
        return health(daemon.stuck_parts(), response)

    @app.get("/readyz")
    async def readyz(response: Response) -> Health:
        """Fails also while documents or labels cannot be read, or messages cannot be sent."""
        return health(sorted({*daemon.stuck_parts(), *daemon.snapshot().problems}), response)

    @app.get("/metrics", dependencies=viewer, response_class=Response)
    def metrics() -> Response:
        """Prometheus's text format."""
        return Response(generate_latest(registry), media_type=_METRICS_TYPE)

    @app.get("/api/v1/watches", dependencies=viewer)
    def watches(watch: str | None = None) -> Watches:
        """Each watch, with its latest estimates."""
        return Watches(watches=watch_statuses(watch))

    @app.get("/api/v1/estimates", dependencies=viewer)
    def estimates(
        watch: str | None = None,
        kind: Literal["stream", "audit"] | None = None,
        limit: Limit = 100,
    ) -> Estimates:
        """The estimates that were published. A removed watch's stay until they are pruned."""
        found = daemon.estimates(watch, kind, limit)
        if not found:
            watch_statuses(watch)
        return Estimates(estimates=found)

    @app.get("/api/v1/audits", dependencies=viewer)
    def audits(watch: str | None = None, limit: Limit = 100) -> Audits:
        """The audits that are running, and the results of earlier ones."""
        running = [
            RunningAudit(watch=status.name, **dict(status.audit))
            for status in watch_statuses(watch)
            if status.audit
        ]
        return Audits(running=running, finished=daemon.estimates(watch, "audit", limit))

    @app.post("/api/v1/audits", dependencies=admin, status_code=202)
    def start_audit(request: AuditRequest) -> Audits:
        """Start an audit. 409 if one is running, or there are too few documents."""
        watch_statuses(request.watch)
        try:
            daemon.start_audit(request.watch)
        except KeyError:
            raise HTTPException(404, "the watch has just been removed") from None
        except ValueError as error:
            raise HTTPException(409, str(error)) from None
        except TimeoutError:
            raise HTTPException(503, "the daemon is too busy to answer; try again") from None
        return audits(request.watch, limit=1)

    return app
