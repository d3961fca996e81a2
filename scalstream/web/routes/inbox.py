"""The analysts' routes: find alerts, read one whole, and say what is to become of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Path, Query
from fastapi.responses import StreamingResponse
from pydantic import Field

from scalstream.config.daemon import Role
from scalstream.messages import Model
from scalstream.refusals import RefusedError
from scalstream.store.alerts.reading import (
    InboxPage,
    WholeAlert,
    alerted_watches,
    all_matching,
    inbox_page,
    whole_alert,
)
from scalstream.store.alerts.rows import ActionResult, AlertFilter, InboxAction
from scalstream.web.alert_export import as_csv
from scalstream.web.callers import Caller
from scalstream.web.explanations import Explanation, explain_alert
from scalstream.web.guard import Guard
from scalstream.web.ports import Daemon, check_encodable, refusals
from scalstream.web.routes.queue import Reviewer

_ACTING: tuple[Role, ...] = ("analyst", "admin")


class InboxQuery(AlertFilter):
    """A filter, and which page of its alerts."""

    grouped: bool = True
    """One row for each campaign of a watch: its first alert that matches."""
    limit: int = Field(default=50, ge=1, le=200)
    cursor: int | None = Field(default=None, ge=0, lt=2**63)
    """The last page's `next`."""


class SignedAction(InboxAction):
    """Something to do about alerts, and who does it."""

    analyst: Reviewer


class Undoing(Model):
    """Who undoes an action."""

    analyst: Reviewer


class InboxChoices(Model):
    """What the page offers."""

    watches: list[str]
    fields: list[str]
    may_act: bool


def inbox_routes(daemon: Daemon, guard: Guard) -> APIRouter:
    router = APIRouter(dependencies=[Depends(guard.needs("viewer", "admin"))])
    analyst = [Depends(guard.needs(*_ACTING))]

    def known_watches() -> list[str]:
        live = [watch.name for watch in daemon.snapshot().engine.watches]
        return list(dict.fromkeys([*live, *alerted_watches(daemon.state)]))

    @contextmanager
    def checked(wanted: AlertFilter) -> Iterator[None]:
        if wanted.watch is not None and wanted.watch not in known_watches():
            raise HTTPException(404, f"there is no watch named {wanted.watch!r}")
        try:
            yield
        except RefusedError as error:
            raise HTTPException(422, str(error)) from None

    @router.get("/api/v1/inbox")
    def alerts(wanted: Annotated[InboxQuery, Query()]) -> InboxPage:
        """The alerts that match: high priority first, then the newest."""
        with checked(wanted):
            return inbox_page(daemon.state, wanted, wanted.limit, wanted.cursor, wanted.grouped)

    @router.get("/api/v1/inbox/export", response_class=StreamingResponse)
    def export(wanted: Annotated[AlertFilter, Query()]) -> StreamingResponse:
        """Every alert that matches, as CSV."""
        parts = all_matching(daemon.state, wanted)
        with checked(wanted):  # while a refusal can still be told
            first = next(parts)
        return StreamingResponse(
            as_csv(chain([first], parts), daemon.passed_on),
            media_type="text/csv",
            headers={"Content-Disposition": 'attachment; filename="alerts.csv"'},
        )

    @router.get("/api/v1/inbox/alerts/{id}")
    def alert(id: str) -> WholeAlert:
        """One alert, with its campaign and who did what."""
        with refusals():
            return whole_alert(daemon.state, id)

    @router.get("/api/v1/inbox/alerts/{id}/explanation")
    def explanation(id: str) -> Explanation | None:
        """Why it scores as it does now. Null while the watch has no model."""
        with refusals():
            found = whole_alert(daemon.state, id)
            return explain_alert(daemon, found.watch, found.document_id, found.text, found.fields)

    @router.post("/api/v1/inbox/actions", dependencies=analyst)
    def act(wanted: SignedAction, caller: Annotated[Caller, Depends(guard.caller)]) -> ActionResult:
        """Confirm, dismiss, close or reopen alerts, or add a note. All of it, or none."""
        with refusals():
            check_encodable(wanted)
            analyst = caller.name_or(wanted.analyst)
            return daemon.act_on_alerts(wanted.model_copy(update={"analyst": analyst}))

    @router.post("/api/v1/inbox/actions/{action}/undo", dependencies=analyst)
    def undo(
        action: Annotated[int, Path(ge=0, lt=2**63)],
        given: Undoing,
        caller: Annotated[Caller, Depends(guard.caller)],
    ) -> ActionResult:
        """Put back the alerts that nobody has changed since, and take back their verdicts."""
        with refusals():
            check_encodable(given)
            return daemon.undo_action(action, caller.name_or(given.analyst))

    @router.get("/api/pages/inbox", include_in_schema=False)
    def choices(caller: Annotated[Caller, Depends(guard.caller)]) -> InboxChoices:
        fields, may_act = list(daemon.passed_on), caller.has_any(_ACTING)
        return InboxChoices(watches=known_watches(), fields=fields, may_act=may_act)

    return router
