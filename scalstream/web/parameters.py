"""Query parameters that a route does not know. A mistyped filter must not pass for no filter."""

from urllib.parse import quote

from fastapi import HTTPException, Request
from fastapi.dependencies.utils import get_flat_params
from fastapi.params import Query
from fastapi.routing import APIRoute

PAGE_TAG = "page"
"""Marks the routes of pages, whose query is for their scripts to read."""

# These were released ignoring unknown parameters, and clients may rely on it. Add none.
LENIENT_ROUTES = frozenset(
    {
        "GET /api/pages/overview",
        "GET /api/v1/alerts",
        "GET /api/v1/audits",
        "POST /api/v1/audits",
        "GET /api/v1/audits/{id}/report",
        "POST /api/v1/dead-letters/replay",
        "GET /api/v1/estimates",
        "POST /api/v1/forget",
        "POST /api/v1/labels",
        "POST /api/v1/labels/import",
        "POST /api/v1/review/leases",
        "GET /api/v1/review/progress",
        "GET /api/v1/watches",
        "POST /api/v1/watches",
        "PATCH /api/v1/watches",
        "DELETE /api/v1/watches",
        "GET /api/v1/watches/settings",
        "GET /healthz",
        "GET /metrics",
        "GET /readyz",
    }
)
# Proxies refuse an answer whose headers are long.
_MOST_NAMED = 10
_LONGEST_NAME = 40


async def refuse_unknown_parameters(request: Request) -> None:
    """A dependency of every route."""
    if f"{request.method} {request.scope['route'].path}" in LENIENT_ROUTES:
        return
    if unknown := _unknown(request):
        known = ", ".join(_known(request.scope["route"])) or "none"
        message = f"unknown query parameter; this route takes {known}"
        faults = [
            {"type": "extra_forbidden", "loc": ["query", name], "msg": message} for name in unknown
        ]
        raise HTTPException(422, faults)


def ignored_parameters_warning(request: Request) -> str | None:
    """The `Warning` header for a request that has been answered, if it needs one."""
    route = request.scope.get("route")
    if isinstance(route, APIRoute) and f"{request.method} {route.path}" not in LENIENT_ROUTES:
        return None
    if "endpoint" not in request.scope or not (unknown := _unknown(request)):
        return None
    names = ", ".join(quote(name, safe="")[:_LONGEST_NAME] for name in unknown)
    return f'299 scalstream "unknown query parameters were ignored: {names}"'


def _unknown(request: Request) -> list[str]:
    route = request.scope.get("route")
    if not request.query_params or PAGE_TAG in getattr(route, "tags", ()):
        return []
    known = _known(route)
    return [name for name in request.query_params if name not in known][:_MOST_NAMED]


def _known(route: object) -> list[str]:
    fields = get_flat_params(route.dependant) if isinstance(route, APIRoute) else []
    # The fields of a model that stands for the whole query carry no mark of their place.
    return [
        field.alias for field in fields if getattr(field.field_info, "in_", Query.in_) is Query.in_
    ]
