"""The daemon's HTTP. Routes under /api/v1 may gain fields in later releases, and lose none."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from scalstream.config.problems import in_plain_words
from scalstream.web.guard import Guard
from scalstream.web.metrics import SnapshotCollector
from scalstream.web.pages import page_routes, protect
from scalstream.web.ports import Daemon
from scalstream.web.routes.access import Page, access_routes
from scalstream.web.routes.dashboard import dashboard_routes
from scalstream.web.routes.history import history_routes
from scalstream.web.routes.imports import import_routes
from scalstream.web.routes.inbox import inbox_routes
from scalstream.web.routes.maintenance import maintenance_routes
from scalstream.web.routes.monitoring import monitoring_routes
from scalstream.web.routes.periods import period_routes
from scalstream.web.routes.predictions import prediction_routes
from scalstream.web.routes.queue import review_routes
from scalstream.web.routes.verdicts import verdict_routes
from scalstream.web.routes.watches import watch_routes

PAGES = (
    Page("/", "dashboard.html", "Dashboard", ("viewer", "analyst", "admin")),
    Page("/inbox", "inbox.html", "Inbox", ("viewer", "analyst", "admin")),
    Page("/review", "review.html", "Review", ("reviewer", "admin")),
)
_WATCH_PAGES = {"/look-back": "look-back.html"}
"""They need a watch's name, and so are not among the links that every page has."""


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
    app.include_router(page_routes({page.path: page.file for page in PAGES} | _WATCH_PAGES))
    app.include_router(access_routes(PAGES, guard))
    app.include_router(dashboard_routes(daemon, guard))
    app.include_router(review_routes(daemon, guard))
    app.include_router(watch_routes(daemon, guard))
    app.include_router(prediction_routes(daemon, guard))
    app.include_router(verdict_routes(daemon, guard))
    app.include_router(history_routes(daemon, guard))
    app.include_router(period_routes(daemon, guard))
    app.include_router(inbox_routes(daemon, guard))
    app.include_router(import_routes(daemon, guard))
    app.include_router(maintenance_routes(daemon, guard))

    collector = SnapshotCollector(daemon.snapshot)
    app.include_router(
        monitoring_routes(daemon.stuck_parts, lambda: daemon.snapshot().problems, collector, guard)
    )

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        # The stock answer repeats the input, and fails on any that JSON cannot carry.
        faults = [
            {"type": fault["type"], "loc": fault["loc"], "msg": in_plain_words(fault)}
            for fault in error.errors()
        ]
        return JSONResponse({"detail": faults}, 422)

    return app
