"""What the routes ask of the daemon."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, Protocol

from fastapi import HTTPException
from pydantic_core import to_json

from scalstream.config.engine import Settings, Watch
from scalstream.engine.inspection import Inspection
from scalstream.engine.labelling.amendments import JudgedCase
from scalstream.engine.watches.history import NameHistory
from scalstream.learning.embeddings import Encoder
from scalstream.learning.explanation import Explainer
from scalstream.messages import Model, Verdict
from scalstream.refusals import NotFoundError, RefusedError
from scalstream.sampling.selection import Selection
from scalstream.status import WatchStatus
from scalstream.store.alerts.rows import ActionResult, InboxAction
from scalstream.store.rows import Forgotten, LabelRow, Replayed, Snapshot
from scalstream.text.document import Document
from scalstream.web.routes.queue import ReviewQueue

WatchChange = Callable[[Watch | None], Watch | None]
"""From a watch as it stands to what it becomes. None is no watch. It may raise to refuse."""
DefinitionChoice = Callable[[NameHistory], int]


class WatchSettings(Model):
    """A watch, and where it was defined."""

    watch: Watch
    source: Literal["config", "api"]
    """`api` while a change made over HTTP overrides the config file."""


class Daemon(ReviewQueue, Protocol):
    """The daemon as routes see it. Any thread may call; a change is stored before it returns.

    All but the first two methods wait for the main thread, and may raise TimeoutError.
    """

    state: Path
    """The state file, for `scalstream.store.reader`."""
    passed_on: tuple[str, ...]
    """The names of the fields that alerts may carry."""
    encoder: Encoder | None
    settings: Settings
    """As at the start. The watches may have changed since."""

    def snapshot(self) -> Snapshot: ...

    def stuck_parts(self) -> list[str]: ...

    def explainers(self) -> dict[str, Explainer]: ...

    def inspect(self, watch: str) -> Inspection | None:
        """None before the first document. Refused if the watch is unknown."""

    def kept_document(self, watch: str, id: str, text: str) -> Document | None: ...

    def sampled_documents(self) -> tuple[Selection, int]:
        """The reservoir, and the number of documents in the window."""

    def judged_numbers(self, watch: str, relevant: bool | None, sought: str) -> set[int]:
        """Those of the cases with this verdict, or any, that have `sought` in their text or id."""

    def labels_of(self, watch: str, fingerprints: list[int]) -> dict[int, bool]: ...

    def judged_cases(self, watch: str, numbers: list[int]) -> list[JudgedCase]: ...

    def amend_verdict(self, watch: str, number: int, verdict: Verdict, by: str | None) -> None:
        """Refused if no case of that number has a verdict."""

    def start_audit(self, watch: str) -> None:
        """Refused if the watch is unknown, or an audit cannot start."""

    def cancel_audit(self, watch: str, id: str | None) -> None:
        """Refused unless an audit of the watch runs, and has the id if one is given."""

    def history_of(self, name: str) -> NameHistory: ...

    def watch_settings(self) -> list[WatchSettings]: ...

    def change_watch(
        self, name: str, change: WatchChange, definition: DefinitionChoice | None = None
    ) -> WatchSettings | None:
        """Refused if `change` refuses, or there is no room for another watch."""

    def import_labels(self, rows: Sequence[LabelRow]) -> int:
        """Returns how many were new. If it is refused, none is stored."""

    def replay_dead_letters(self, after: int) -> Replayed: ...

    def forget(self, ids: Sequence[str], texts: Sequence[str]) -> Forgotten: ...

    def act_on_alerts(self, wanted: InboxAction) -> ActionResult:
        """Refused if an alert is unknown."""

    def undo_action(self, action: int, analyst: str) -> ActionResult: ...


def check_encodable(given: object) -> None:
    """JSON lets in strings that UTF-8 cannot carry. In the commit, one would end the daemon."""
    try:
        to_json(given)
    except ValueError:
        raise RefusedError("half a surrogate pair is not text") from None


def watch_statuses(daemon: Daemon, name: str | None) -> list[WatchStatus]:
    """All, or the one named, which must exist."""
    found = [watch for watch in daemon.snapshot().engine.watches if name in (None, watch.name)]
    if name is not None and not found:
        raise HTTPException(404, f"there is no watch named {name!r}")
    return found


@contextmanager
def refusals() -> Iterator[None]:
    """The daemon's refusals as HTTP's."""
    try:
        yield
    except RefusedError as error:
        raise HTTPException(404 if isinstance(error, NotFoundError) else 409, str(error)) from None
    except TimeoutError:
        raise HTTPException(503, "the daemon is too busy to answer; try again") from None
