"""The static pages, and the headers that keep documents' markup from ever running in them."""

from collections.abc import Awaitable, Callable, Mapping
from importlib.resources import files

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse

from scalstream.web.guard import Guard
from scalstream.web.parameters import (
    PAGE_TAG,
    ignored_parameters_warning,
    refuse_unknown_parameters,
)

# Trusted Types with no policy make the browser refuse `innerHTML` and its kin outright.
PAGE_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_MEDIA_TYPES = {
    "css": "text/css",
    "html": "text/html",
    "js": "text/javascript",
    "svg": "image/svg+xml",
}


def protect(app: FastAPI, guard: Guard) -> None:
    """Apply the refusals that all routes share, and safe headers where a route has set none.

    Call it before any route is added.
    """
    app.router.dependencies.append(Depends(refuse_unknown_parameters))

    @app.middleware("http")
    async def screen(request: Request, route: Callable[[Request], Awaitable[Response]]) -> Response:
        if refusal := guard.refusal(request):
            return JSONResponse({"detail": refusal.detail}, refusal.status_code, _HEADERS)
        response = await route(request)
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        if warning := ignored_parameters_warning(request):
            response.headers.append("Warning", warning)
        return response


def page_routes(pages: Mapping[str, str]) -> APIRouter:
    """Serve `static/`, and pages by path: `{"/review": "review.html"}`.

    They hold no data and need no token; their scripts ask for one when the API does.
    """
    router = APIRouter(include_in_schema=False, tags=[PAGE_TAG])
    contents = {
        entry.name: entry.read_bytes()
        for entry in (files("scalstream.web") / "static").iterdir()
        if entry.name.rpartition(".")[2] in _MEDIA_TYPES
    }

    def respond(name: str) -> Response:
        media_type = _MEDIA_TYPES[name.rpartition(".")[2]]
        return Response(contents[name], 200, {"Content-Security-Policy": PAGE_POLICY}, media_type)

    def add_page(path: str, name: str) -> None:
        router.get(path)(lambda: respond(name))

    @router.get("/static/{name}")
    async def asset(name: str) -> Response:
        if name not in contents or name.endswith(".html"):
            raise HTTPException(404)
        return respond(name)

    for path, name in pages.items():
        add_page(path, name)
    return router
