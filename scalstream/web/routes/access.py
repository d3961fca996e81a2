"""Who has signed in, and the pages that they or a token may open."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Depends, HTTPException, Request
from pydantic import Field

from scalstream.config.daemon import Role
from scalstream.messages import Model
from scalstream.web.callers import Caller
from scalstream.web.guard import Bearer, Guard


class Page(NamedTuple):
    """A page, and the roles that its requests need."""

    path: str
    file: str
    title: str
    roles: tuple[Role, ...]


class PageLink(Model):
    """A way to a page."""

    path: str
    title: str


class Visitor(Model):
    """What a page must know of sign-in. All is empty without it, and for a token."""

    name: str | None = None
    refusal: str | None = None
    """Why the identity that the proxy passed on is not taken."""
    closed_pages: list[str] = Field(default=[])
    """The paths that none of their roles opens."""
    sign_out_url: str | None = None


def access_routes(pages: Sequence[Page], guard: Guard) -> APIRouter:
    router = APIRouter(prefix="/api/pages", include_in_schema=False)

    @router.get("/links")
    async def links(caller: Annotated[Caller, Depends(guard.caller)]) -> list[PageLink]:
        allowed = (page for page in pages if caller.has_any(page.roles))
        return [PageLink(path=page.path, title=page.title) for page in allowed]

    @router.get("/visitor")
    def visitor(request: Request, bearer: Bearer) -> Visitor:
        if not guard.sign_in or not guard.identity_in(request):
            return Visitor()
        way_out = guard.sign_in.sign_out_url
        try:
            caller = guard.caller(request, bearer)
        except HTTPException as error:
            return Visitor(refusal=error.detail, sign_out_url=way_out)
        if caller.name is None:
            return Visitor()
        closed = [page.path for page in pages if not caller.has_any(page.roles)]
        return Visitor(name=caller.name, closed_pages=closed, sign_out_url=way_out)

    return router
