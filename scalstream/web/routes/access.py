"""The pages that a token may open, so that each page can link to the others."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Depends

from scalstream.config.daemon import Role
from scalstream.messages import Model
from scalstream.web.guard import Guard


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


def access_routes(pages: Sequence[Page], guard: Guard) -> APIRouter:
    router = APIRouter(prefix="/api/pages", include_in_schema=False)

    @router.get("/links")
    async def links(role: Annotated[Role, Depends(guard.role)]) -> list[PageLink]:
        return [PageLink(path=page.path, title=page.title) for page in pages if role in page.roles]

    return router
