"""The daemon as other threads see it. Only the actions that it sends ever touch the engine."""

import logging
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from scalstream.config.daemon import check_limits
from scalstream.config.engine import Watch
from scalstream.daemon import triage
from scalstream.daemon.intake import replay_dead_letters
from scalstream.daemon.loop import Loop
from scalstream.daemon.maintenance.forgetting import forget, wipe
from scalstream.daemon.maintenance.imports import import_rows
from scalstream.daemon.stored_engine import StoredEngine
from scalstream.daemon.threads.events import WorkQueue, call
from scalstream.daemon.threads.pumps import ServiceThread
from scalstream.engine.inspection import Inspection
from scalstream.engine.labelling.amendments import JudgedCase
from scalstream.engine.watches.history import NameHistory
from scalstream.learning.explanation import Explainer
from scalstream.messages import Label, LabelRequest, Tab, Verdict
from scalstream.sampling.selection import Selection
from scalstream.store.alerts.rows import ActionResult, InboxAction
from scalstream.store.labels import archived_verdicts, mentions
from scalstream.store.rows import Forgotten, LabelRow, Replayed, Snapshot
from scalstream.text.document import Document
from scalstream.web.ports import DefinitionChoice, WatchChange, WatchSettings, check_encodable
from scalstream.web.routes.queue import Progress

log = logging.getLogger(__name__)

_NOTHING_TO_DO = "Nothing waits for you. More documents come as the stream and the budget allow."

Result = TypeVar("Result")


class View:
    """The `Daemon` of the routes, and their `ReviewQueue`. Those protocols say what each raises."""

    def __init__(
        self,
        loop: Loop,
        work_queue: WorkQueue,
        parts: Sequence[ServiceThread],
        stored: StoredEngine,
    ) -> None:
        self._loop, self._work_queue, self._parts = loop, work_queue, parts
        self._stored, self._watchlist, self.state = stored, stored.watchlist, stored.config.state
        self.settings = stored.config.settings
        self.passed_on = tuple(
            dict.fromkeys(
                path for each in stored.config.documents.variants for path in each.pass_on
            )
        )
        self.encoder = stored.encoder.untimed if stored.encoder else None

    def snapshot(self) -> Snapshot:
        return self._loop.snapshot

    def stuck_parts(self) -> list[str]:
        main = ["main"] if time.monotonic() - self._loop.stepped_at > ServiceThread.patience else []
        return [*(part.name for part in self._parts if part.is_stuck), *main]

    def explainers(self) -> dict[str, Explainer]:
        return self._call(lambda _: self._stored.engine.explainers())

    def inspect(self, watch: str) -> Inspection | None:
        return self._call(lambda now: self._stored.engine.inspect(watch, now))

    def kept_document(self, watch: str, id: str, text: str) -> Document | None:
        return self._call(lambda _: self._stored.engine.kept_document(watch, id, text))

    def sampled_documents(self) -> tuple[Selection, int]:
        return self._call(lambda _: self._stored.engine.sampled_documents())

    def judged_numbers(self, watch: str, relevant: bool | None, sought: str) -> set[int]:
        engine, labels = self._stored.engine, (True, False) if relevant is None else (relevant,)
        own, held = self._call(lambda _: (engine.watch_number(watch), engine.judged_texts(watch)))
        found = {
            each.number
            for each in held
            if each.relevant in labels and mentions(each.document_id, each.text, sought)
        }
        return found.union(*(archived_verdicts(self.state, own, each, sought) for each in labels))

    def labels_of(self, watch: str, fingerprints: list[int]) -> dict[int, bool]:
        return self._call(lambda _: self._stored.engine.labels_of(watch, fingerprints))

    def judged_cases(self, watch: str, numbers: list[int]) -> list[JudgedCase]:
        return self._call(lambda _: self._stored.engine.judged_cases(watch, numbers))

    def amend_verdict(self, watch: str, number: int, verdict: Verdict, by: str | None) -> None:
        self._call(lambda now: self._stored.engine.amend_verdict(watch, number, verdict, by, now))

    def start_audit(self, watch: str) -> None:
        self._call(lambda now: self._stored.engine.request_audit(watch, now), shows_in_status=True)
        log.info("an audit was asked for", extra={"watch": watch})

    def cancel_audit(self, watch: str, id: str | None) -> None:
        engine = self._stored.engine
        self._call(lambda now: engine.cancel_audit(watch, now, id), shows_in_status=True)
        log.info("an audit was cancelled", extra={"watch": watch})

    def history_of(self, name: str) -> NameHistory:
        return self._call(lambda _: self._stored.engine.history_of(name))

    def watch_settings(self) -> list[WatchSettings]:
        return self._call(lambda _: list(map(self._settings_of, self._watchlist.watches)))

    def change_watch(
        self, name: str, change: WatchChange, definition: DefinitionChoice | None = None
    ) -> WatchSettings | None:
        def apply(now: float) -> WatchSettings | None:
            watch = change(self._watchlist.by_name.get(name))
            if watch and definition:
                number = definition(self._stored.engine.history_of(name))
                watch = watch.model_copy(update={"definition": number})
                check_limits(watch)
            self._watchlist.put(name, watch)
            self._stored.engine.set_watches(self._watchlist.watches, now)
            return self._settings_of(watch) if watch else None

        settings = self._call(apply, shows_in_status=True)
        log.info("a watch was changed over HTTP", extra={"watch": name, "removed": not settings})
        return settings

    def lease(
        self, reviewer: str, count: int, watch: str | None, tab: Tab | None = None
    ) -> list[LabelRequest]:
        return self._call(lambda now: self._stored.engine.lease(reviewer, count, now, watch, tab))

    def submit(self, labels: Sequence[Label]) -> None:
        check_encodable(labels)
        self._call(lambda now: self._stored.engine.label_all(labels, now))

    def progress(self, reviewer: str, watch: str | None = None) -> Progress:
        answered, waiting = self._call(lambda _: self._stored.engine.workload(reviewer, watch))
        return Progress(answered=answered, waiting=waiting, note=_NOTHING_TO_DO)

    def import_labels(self, rows: Sequence[LabelRow]) -> int:
        return self._call(partial(import_rows, self._stored, rows), shows_in_status=True)

    def replay_dead_letters(self, after: int) -> Replayed:
        return self._call(partial(replay_dead_letters, self._stored, after), shows_in_status=True)

    def forget(self, ids: Sequence[str], texts: Sequence[str]) -> Forgotten:
        def erase(_: float) -> Forgotten:
            forgotten = forget(self._stored, ids, texts)
            self._loop.reread_unsent()
            return forgotten

        forgotten = self._call(erase, shows_in_status=True)
        self._call(lambda _: wipe(self._stored))
        return forgotten

    def act_on_alerts(self, wanted: InboxAction) -> ActionResult:
        return self._call(partial(triage.act, self._stored, wanted))

    def undo_action(self, action: int, analyst: str) -> ActionResult:
        return self._call(partial(triage.undo, self._stored, action, analyst))

    def _settings_of(self, watch: Watch) -> WatchSettings:
        edited = self._watchlist.is_edited(watch.name)
        return WatchSettings(watch=watch, source="api" if edited else "config")

    def _call(self, action: Callable[[float], Result], shows_in_status: bool = False) -> Result:
        return call(self._work_queue, action, shows_in_status)
