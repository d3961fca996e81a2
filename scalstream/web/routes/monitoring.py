"""The routes that the daemon and a screener both have: health checks and metrics."""

from collections.abc import Callable, Iterable

from fastapi import APIRouter, Depends, Response
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.registry import Collector

from scalstream.messages import Model
from scalstream.web.guard import Guard

_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class Health(Model):
    """The result of a health check."""

    ok: bool
    failing: list[str]
    """Parts only: this needs no token. The log and `scalstream status` say why."""


def monitoring_routes(
    stuck: Callable[[], list[str]],
    troubled: Callable[[], Iterable[str]],
    collector: Collector,
    guard: Guard,
) -> APIRouter:
    router, registry = APIRouter(), CollectorRegistry()
    registry.register(collector)
    ProcessCollector(registry=registry)

    def health(failing: list[str], response: Response) -> Health:
        response.status_code = 503 if failing else 200
        return Health(ok=not failing, failing=failing)

    @router.get("/healthz")
    async def healthz(response: Response) -> Health:
        """Fails when a thread is stuck, which a restart may mend."""
        return health(stuck(), response)

    @router.get("/readyz")
    async def readyz(response: Response) -> Health:
        """Fails also while documents or labels cannot be read, or messages cannot be sent."""
        return health(sorted({*stuck(), *troubled()}), response)

    viewer = [Depends(guard.needs("viewer", "admin"))]

    @router.get("/metrics", dependencies=viewer, response_class=Response)
    def metrics() -> Response:
        """Prometheus's text format."""
        return Response(generate_latest(registry), media_type=_METRICS_TYPE)

    return router
