"""The daemon's HTTP. Routes under /api/v1 may gain fields in later releases, and lose none."""

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

from scalstream.messages import Model
from scalstream.web.dashboard import dashboard_routes
from scalstream.web.guard import Guard
from scalstream.web.history import history_routes
from scalstream.web.imports import import_routes
from scalstream.web.metrics import SnapshotCollector
from scalstream.web.pages import page_routes, protect
from scalstream.web.ports import Daemon
from scalstream.web.queue import review_routes
from scalstream.web.upkeep import upkeep_routes
from scalstream.web.watches import watch_routes

_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class Health(Model):
    ok: bool
    failing: list[str]
    """Parts only: this needs no token. The log and `scalstream status` say why."""


def create_app(daemon: Daemon, guard: Guard) -> FastAPI:
    # The stock documentation pages load scripts from another site.
    app = FastAPI(
        title="scalstream",
        version="1",
        openapi_url="/api/v1/openapi.json",
        docs_url=None,
        redoc_url=None,
    )
    protect(app, guard)
    app.include_router(page_routes({"/": "dashboard.html", "/review": "review.html"}))
    app.include_router(dashboard_routes(daemon, guard))
    app.include_router(review_routes(daemon, guard))
    app.include_router(watch_routes(daemon, guard))
    app.include_router(history_routes(daemon, guard))
    app.include_router(import_routes(daemon, guard))
    app.include_router(upkeep_routes(daemon, guard))

    registry = CollectorRegistry()
    registry.register(SnapshotCollector(daemon.snapshot))
    ProcessCollector(registry=registry)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        # The stock answer repeats the input, and fails on any that JSON cannot carry.
        faults = [
            {name: fault[name] for name in ("type", "loc", "msg")} for fault in error.errors()
        ]
        return JSONResponse({"detail": faults}, 422)

    def health(failing: list[str], response: Response) -> Health:
        response.status_code = 503 if failing else 200
        return Health(ok=not failing, failing=failing)

    @app.get("/healthz")
    async def healthz(response: Response) -> Health:
        """Fails when a thread is stuck, which a restart may mend."""
        return health(daemon.stuck_parts(), response)

    @app.get("/readyz")
    async def readyz(response: Response) -> Health:
        """Fails also while documents or labels cannot be read, or messages cannot be sent."""
        return health(sorted({*daemon.stuck_parts(), *daemon.snapshot().problems}), response)

    viewer = [Depends(guard.needs("viewer", "admin"))]

    @app.get("/metrics", dependencies=viewer, response_class=Response)
    def metrics() -> Response:
        """Prometheus's text format."""
        return Response(generate_latest(registry), media_type=_METRICS_TYPE)

    return app
