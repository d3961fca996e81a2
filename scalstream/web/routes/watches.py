"""Routes that list, add, edit, pause and remove watches."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Depends, HTTPException, Query
from fastapi.exceptions import RequestValidationError
from pydantic import Field, ValidationError

from scalstream.config.daemon import check_limits
from scalstream.config.engine import Watch
from scalstream.engine.watches.history import NameHistory
from scalstream.messages import Model
from scalstream.refusals import NotFoundError, RefusedError, no_such_watch
from scalstream.status import Status
from scalstream.text.unicode import fold, has_token
from scalstream.web.guard import Guard
from scalstream.web.ports import Daemon, WatchSettings, check_encodable, refusals, watch_statuses

Afresh = Annotated[
    bool, Query(description="Take an unused `definition`, with no earlier labels or examples.")
]


class AllWatchSettings(Model):
    """The settings of every watch."""

    settings: list[WatchSettings]


class Example(Model):
    """A text that seeds a watch's model."""

    text: str = Field(pattern=r"\S")
    kind: Literal["example", "counterexample"] = "example"


def watch_routes(daemon: Daemon, guard: Guard) -> APIRouter:
    # The name goes in the query, since in a path "a/b" and ".." would not stay names.
    router = APIRouter(prefix="/api/v1/watches")
    viewer, admin = [Depends(guard.needs("viewer", "admin"))], [Depends(guard.needs("admin"))]

    @router.get("", dependencies=viewer)
    def watches(watch: str | None = None) -> Status:
        """Each watch with its latest estimates, and the totals of documents and budget."""
        status = daemon.snapshot().engine
        return status.model_copy(update={"watches": watch_statuses(daemon, watch)})

    @router.get("/settings", dependencies=viewer)
    def settings(watch: str | None = None) -> AllWatchSettings:
        """Each watch's settings, and where they come from."""
        watch_statuses(daemon, watch)
        with refusals():
            found = daemon.watch_settings()
        return AllWatchSettings(settings=[s for s in found if watch in (None, s.watch.name)])

    @router.post("", dependencies=admin, status_code=201, response_model=WatchSettings)
    def add(watch: Watch, afresh: Afresh = False) -> WatchSettings | None:
        """409 if the name is taken. A watch that was removed comes back with its labels.

        If its name has had several meanings, that takes the `query` or `definition` of one.
        """

        def added(existing: Watch | None) -> Watch:
            if existing:
                raise RefusedError(f"there is a watch named {watch.name!r} already")
            return watch

        def definition(history: NameHistory) -> int:
            if afresh:
                return history.unused_definition()
            is_given = "definition" in watch.model_fields_set
            return watch.definition if is_given else history.definition_for(watch.query)

        with refusals():
            _check(watch)
            _check_words(watch.name, watch.query)
            return daemon.change_watch(watch.name, added, definition)

    @router.patch("", dependencies=admin, response_model=WatchSettings)
    def edit(
        watch: str,
        changes: Annotated[dict[str, Any], Body(examples=[{"paused": True}])],
        afresh: Afresh = False,
    ) -> WatchSettings | None:
        """Change the settings that are given, any but the name, and keep the others.

        `"if_still": {"guidance": "old"}` makes it a 409 if a setting no longer has that value.
        """
        expected = changes.pop("if_still", {})

        def edited(existing: Watch | None) -> Watch:
            if existing is None:
                raise no_such_watch(watch)
            settings = existing.model_dump(mode="json")
            if stale := [name for name, value in expected.items() if settings[name] != value]:
                raise RefusedError(f"someone else has changed its {' and '.join(stale)} meanwhile")
            cleared = {"examples": (), "counterexamples": ()} if afresh else {}
            try:
                changed = Watch.model_validate(dict(existing) | cleared | changes)
            except ValidationError as error:
                raise RefusedError("the changes are invalid") from error
            _check(changed)
            return changed

        if changes.get("name", watch) != watch:
            raise HTTPException(422, "a watch cannot be renamed, since its labels go by its name")
        if not isinstance(expected, dict) or expected.keys() - Watch.model_fields.keys():
            raise HTTPException(422, "if_still takes settings, with the values that they had")
        if isinstance(query := changes.get("query"), str):
            _check_words(None, query)
        with refusals():
            try:
                definition = NameHistory.unused_definition if afresh else None
                return daemon.change_watch(watch, edited, definition)
            except RefusedError as refusal:
                if not isinstance(error := refusal.__cause__, ValidationError):
                    raise
                faults = [fault | {"loc": ("body", *fault["loc"])} for fault in error.errors()]
                raise RequestValidationError(faults) from None

    @router.delete("", dependencies=admin, status_code=204)
    def remove(watch: str) -> None:
        """Its labels stay on record."""

        def removed(existing: Watch | None) -> None:
            if existing is None:
                raise no_such_watch(watch)

        with refusals():
            daemon.change_watch(watch, removed)

    @router.post("/examples", dependencies=admin, response_model=WatchSettings)
    def add_example(watch: str, example: Example) -> WatchSettings | None:
        """Add one, and keep the others. A text of the other kind changes its kind."""

        def added(existing: Watch | None) -> Watch:
            if existing is None:
                raise no_such_watch(watch)
            texts = getattr(existing, f"{example.kind}s")
            texts = texts if example.text in texts else (*texts, example.text)
            return _without(existing, example.text).model_copy(update={f"{example.kind}s": texts})

        with refusals():
            check_encodable(example)
            return daemon.change_watch(watch, added)

    @router.delete("/examples", dependencies=admin, response_model=WatchSettings)
    def remove_example(watch: str, example: Example) -> WatchSettings | None:
        """Remove one, and keep the others. The text goes in the body, so that no log has it."""

        def removed(existing: Watch | None) -> Watch:
            if existing is None:
                raise no_such_watch(watch)
            if example.text not in getattr(existing, f"{example.kind}s"):
                raise NotFoundError(f"{watch!r} has no such {example.kind}")
            return _without(existing, example.text)

        with refusals():
            return daemon.change_watch(watch, removed)

    return router


def _without(watch: Watch, text: str) -> Watch:
    lists = {"examples": watch.examples, "counterexamples": watch.counterexamples}
    return watch.model_copy(
        update={name: tuple(t for t in texts if t != text) for name, texts in lists.items()}
    )


def _check_words(name: str | None, query: str) -> None:
    """Only for new words, so that a watch which has such a name or query can still be edited."""
    if name is not None and not fold(name):
        raise _invalid("name", "is blank")
    if not has_token(query):
        raise _invalid("query", "needs a word to search for")


def _invalid(setting: str, problem: str) -> RequestValidationError:
    return RequestValidationError(
        [{"type": "value_error", "loc": ("body", setting), "msg": problem}]
    )


def _check(watch: Watch) -> None:
    check_limits(watch)
    check_encodable(watch)
