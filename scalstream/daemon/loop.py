"""The main thread: handle events, step the engine, commit, and only then tell anyone."""

import logging
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from queue import Empty
from typing import Any, cast

from scalstream.config.engine import Watch
from scalstream.daemon.clock import Clock
from scalstream.daemon.gaps import marked_status
from scalstream.daemon.intake import RecordIntake, WrongLayoutError
from scalstream.daemon.machine.feed import MachineFeed
from scalstream.daemon.maintenance.deletions import Deletions
from scalstream.daemon.maintenance.forgetting import expire_text
from scalstream.daemon.memory import FreeMemory
from scalstream.daemon.notifications.notifier import Notifier
from scalstream.daemon.split.coordinator import absorb_reports
from scalstream.daemon.stored_engine import StoredEngine
from scalstream.daemon.threads import events
from scalstream.daemon.threads.pumps import InputReader, Sender
from scalstream.daemon.threads.worker import Worker
from scalstream.refusals import RefusedError
from scalstream.store.rows import Cursor, Input, Snapshot
from scalstream.transport.kafka.split.digests import Reported
from scalstream.transport.ports import Batch

log = logging.getLogger(__name__)

MOST_UNSENT_MESSAGES = 100_000
"""With more in the outbox, documents wait in their topic rather than fill the disk."""
SHUTDOWN_SECONDS = 8
_TICK_SECONDS = 0.5
_SECONDS_TO_COMMIT_A_TICK = 0.05
_SNAPSHOT_SECONDS = 1
_PRUNE_SECONDS = 600
_EXPIRE_TEXT_SECONDS = 86400
_CONNECTING = "connecting"


def _brings_documents(event: events.Work) -> bool:
    match event:
        case events.Read("documents", batch):
            return bool(batch.records)
    return False


class Loop:
    """Owns the engine's thread, and what the daemon knows of its other threads."""

    def __init__(
        self,
        stored: StoredEngine,
        work_queue: events.WorkQueue,
        readers: Mapping[Input, InputReader],
        sender: Sender,
        notifier: Notifier,
        worker: Worker,
        reload: Callable[[], Sequence[Watch] | None],
        url: str,
        awaited: Sequence[str] = (),
        machine: MachineFeed | None = None,
    ) -> None:
        """`awaited` names other parts that must work before the daemon is ready."""
        self._stored, self._config, self._store = stored, stored.config, stored.store
        self._work_queue = work_queue
        self._readers, self._sender, self._worker = readers, sender, worker
        self._notifier, self._reload, self._url = notifier, reload, url
        self._machine = machine
        self._intake, self._deletions = RecordIntake(stored), Deletions(stored)
        self._clock, self._memory = Clock(stored.store.time_reached()), FreeMemory()

        # Who waits for the next commit.
        self._waiting_readers: set[Input] = set()
        self._waiting_calls: list[tuple[events.Call, Any]] = []

        self._cursors: dict[Input, Cursor] = {}
        self._open_inputs = set(readers)
        self._watermark: float | None = None
        self._lag: dict[Input, int | None] = dict.fromkeys(readers)
        self._problems: dict[str, str] = dict.fromkeys([*readers, *awaited], _CONNECTING)
        self._unsent = stored.store.unsent_count()
        self._encoder_was_behind = self._ticked_late = False
        self._refusal: WrongLayoutError | None = None
        self._deadline: float | None = None
        self._pruned_at = self._text_expired_at = float("-inf")

        # Other threads read these two.
        self.stepped_at = time.monotonic()
        self.snapshot = self._new_snapshot()

    def run(self) -> None:
        """Until a signal or, with files, until all is read, estimated and written."""
        try:
            self._run_until_settled()
            if self._deadline is None:
                self._stored.engine.publish_estimates(self._now())
                self._stored.notifications.end_periods()
                self._run_until_settled()
        finally:
            for call, _ in self._waiting_calls:
                call.answer.set_exception(TimeoutError("the commit failed"))
        self._stored.commit(whole=True)
        if self._deadline is None:
            self._deletions.erase_if_due(at_once=True)
        self.snapshot = self._new_snapshot()
        if self._config.files and (failure := self._refusal or self._intake.total_failure()):
            raise ValueError(failure)

    def reread_unsent(self) -> None:
        """After the outbox was edited: the sender has its own copy of some of it."""
        self._sender.replace(self._store.unsent_up_to(self._sender.taken))

    def _run_until_settled(self) -> None:
        self._step(wait=0)
        while not self._is_settled():
            self._step(wait=_SECONDS_TO_COMMIT_A_TICK if self._ticked_late else _TICK_SECONDS)

    def _is_settled(self) -> bool:
        drained = not self._open_inputs and not self._unsent and self._notifier.is_settled
        if self._deadline is not None:
            return drained or time.monotonic() > self._deadline
        judged = self._machine is None or self._machine.is_settled
        return drained and judged and not (self._stored.engine.jobs_pending or self._ticked_late)

    def _step(self, wait: float) -> None:
        taken = []
        with suppress(Empty):
            taken.append(self._work_queue.get(timeout=wait))
            taken += [self._work_queue.get_nowait() for _ in range(self._work_queue.qsize())]
        for event in taken:
            self._handle(event, self._now())
        # Alerts go out first. The next batch is then fetched while the engine does what is due.
        self._ticked_late = not self._waiting_calls and any(map(_brings_documents, taken))
        if not self._ticked_late:
            self._tick()

        self._stored.commit()

        if self._sender.has_room and (messages := self._store.unsent(self._sender.taken)):
            self._sender.send(messages)
        self._release_readers()
        self._do_upkeep()
        self._notifier.after_commit()  # after the upkeep, which erases what is too old to send
        if self._machine:
            self._machine.after_commit(self._clock.now)
        while self._waiting_calls:
            call, result = self._waiting_calls.pop()
            call.answer.set_result(result)
        if self._ticked_late:
            self._tick()
        self.stepped_at = time.monotonic()

    def _tick(self) -> None:
        now = self._now()
        self._stored.engine.tick(now, self._watermark and min(self._watermark, now))
        for job in self._stored.engine.new_jobs():
            self._worker.submit(job)

    def _now(self) -> float:
        if (jump := self._clock.advance()) < 0:
            self._stored.engine.turn_back(self._clock.now, -jump)
        return self._clock.now

    def _handle(self, event: events.Work, now: float) -> None:
        match event:
            case events.Read(input, batch):
                self._read(input, batch, now)
            case events.Ended(input):
                self._open_inputs.discard(input)
            case events.Delivered(number):
                self._stored.progress.delivered = number
                self._note("output", None)
            case events.Notified():
                self._notifier.note(event)
            case events.MachineReplied() if self._machine:
                self._machine.note(event, now)
            case events.Finished(job, result):
                self._stored.engine.finish(job, result, now)
            case events.Trouble(part, problem):
                self._note(part, problem)
            case events.Call():
                self._answer(event, now)
            case events.Signalled(signal.SIGHUP):
                if (watches := self._reload()) is not None:
                    self._stored.watchlist.configure(watches)
                    self._stored.engine.set_watches(self._stored.watchlist.watches, now)
            case events.Signalled():
                self._begin_shutdown()
            case events.Failed(error):
                raise error

    def _read(self, input: Input, batch: Batch, now: float) -> None:
        self._waiting_readers.add(input)
        if input == "documents" and self._refusal:
            return
        try:
            if isinstance(batch, Reported):
                absorb_reports(self._stored, batch, now)
            else:
                self._intake.add(input, batch, now)
        except WrongLayoutError as refusal:
            self._refusal = refusal
            self._readers[input].stop()
            self._note(input, str(refusal))
            return
        self._note(input, batch.problem)
        self._lag[input] = batch.lag
        if input == "documents":
            self._watermark = batch.watermark
        if batch.cursor != self._cursors.get(input):
            self._stored.progress.cursors[input] = self._cursors[input] = batch.cursor

    def _answer(self, call: events.Call, now: float) -> None:
        if call.answer.set_running_or_notify_cancel():
            try:
                self._waiting_calls.append((call, call.action(now)))
            except RefusedError as refusal:
                call.answer.set_exception(refusal)
            except Exception:
                # Half of a change may have been made, so the daemon ends without a commit.
                call.answer.set_exception(TimeoutError("the daemon has failed"))
                raise

    def _begin_shutdown(self) -> None:
        # A second signal ends the wait. What is unsent stays in the outbox.
        self._deadline = 0 if self._deadline is not None else time.monotonic() + SHUTDOWN_SECONDS
        log.info("stopping")
        for reader in self._readers.values():
            reader.stop()

    def _release_readers(self) -> None:
        for input, cursor in self._cursors.items():
            self._readers[input].acknowledge(cursor)
        self._unsent = self._store.unsent_count()
        backed_up = self._unsent > MOST_UNSENT_MESSAGES and self._deadline is None
        held: set[Input] = {"documents"} if backed_up else set()
        for input in self._waiting_readers - held:
            self._readers[input].ask_for_more()
        self._waiting_readers &= held

    def _note(self, part: str, problem: str | None) -> None:
        before = self._problems.pop(part, None)
        if problem:
            self._problems[part] = problem
            if problem != before:
                log.error("not working", extra={"part": part, "problem": problem})
            if part in self._readers:
                self._lag[cast(Input, part)] = None
            if part == "documents":
                self._watermark = None
        elif before:
            log.info("working", extra={"part": part})

    def _do_upkeep(self) -> None:
        self._memory.release_if_due()
        now = time.monotonic()
        shown = any(call.shows_in_status for call, _ in self._waiting_calls)
        if shown or now - self._snapshot_at >= _SNAPSHOT_SECONDS:
            self.snapshot = self._new_snapshot()
        if self._deadline is None and self._deletions.erase_if_due():
            self.reread_unsent()
        if self._clock.is_doubted:
            return
        if now - self._text_expired_at >= _EXPIRE_TEXT_SECONDS:
            expire_text(self._stored, self._clock.now)
            self._text_expired_at = now
        if now - self._pruned_at >= _PRUNE_SECONDS:
            self._store.prune(self._clock.now - self._config.keep_estimates.total_seconds())
            keep_alerts = self._config.keep_alerts or self._config.keep_estimates
            self._store.prune_alerts(self._clock.now - keep_alerts.total_seconds())
            self._store.prune_periods(self._clock.now - self._config.keep_periods.total_seconds())
            self._notifier.give_up_old(self._clock.now)
            self._pruned_at = now

    def _new_snapshot(self) -> Snapshot:
        dead_letters: dict[Input, dict[str, int]] = {input: {} for input in self._readers}
        skipped, empty = dict.fromkeys(self._readers, 0), dict.fromkeys(self._readers, 0)
        changes = {}
        for count, total in self._store.counts().items():
            if count.name == "dead_letters":
                dead_letters[count.input][count.reason] = total
            elif count.name == "changes":
                changes[count.reason] = total
            else:
                (empty if count.name == "empty" else skipped)[count.input] = total
        now, stored = self._now(), self._stored
        encoder = stored.encoder.status(self._lag["documents"]) if stored.encoder else None
        if encoder and encoder.behind and not self._encoder_was_behind:
            details = {"documents_per_second": round(encoder.documents_per_second)}
            log.warning("the encoder has fallen behind the stream", extra=details)
        self._encoder_was_behind = bool(encoder and encoder.behind)
        snapshot = Snapshot(
            engine=marked_status(stored.engine.status(now), stored.gaps),
            url=self._url,
            problems=self._problems,
            lag=self._lag,
            dead_letters=dead_letters,
            skipped=skipped,
            empty=empty,
            changes=changes,
            recall_targets={w.name: w.target for w in stored.watchlist.watches if w.target != "f1"},
            unsent_messages=self._unsent,
            jobs_pending=stored.engine.jobs_pending,
            worker_restarts=self._worker.restarts,
            encoder=encoder,
            machine_endpoint=self._machine.status(now) if self._machine else None,
            destinations=self._notifier.statuses(),
        )
        self._store.save_snapshot(snapshot)
        self._snapshot_at = time.monotonic()
        return snapshot
