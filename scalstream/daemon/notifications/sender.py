"""One destination's thread."""

import threading
import time
from contextlib import closing

from scalstream.config.daemon import Config
from scalstream.config.notifications import Destination
from scalstream.daemon.notifications.contents import linked, trimmed
from scalstream.daemon.notifications.retries import Retries
from scalstream.daemon.threads.events import Notified, WorkQueue
from scalstream.daemon.threads.pumps import ServiceThread
from scalstream.store import notifications
from scalstream.store.database import read_only
from scalstream.transport.notifications.ports import TIMEOUT_SECONDS, UndeliveredError
from scalstream.transport.notifications.receivers import open_receiver

_LONGEST_TRY_SECONDS = 4 * TIMEOUT_SECONDS


class NotificationSender(ServiceThread):
    """Reads each notification from the state file just before each try, so none outlives `forget`.

    It never counts as stuck, and reports no `Trouble`: a receiver must not fail a health check.
    """

    def __init__(self, destination: Destination, config: Config, work_queue: WorkQueue) -> None:
        super().__init__(f"notify-{destination.name}", work_queue)
        self.destination, self._receiver = destination, open_receiver(destination)
        self._state, self._public_url = config.state, config.http.public_url
        self._retries = Retries()
        self._delivered: set[int] = set()
        """Those that the main thread has yet to remove."""
        self._woken = threading.Event()
        self._problem: str | None = None
        self._trying_since: float | None = None

    @property
    def problem(self) -> str | None:
        """For any thread."""
        since = self._trying_since
        if since is not None and time.monotonic() - since > _LONGEST_TRY_SECONDS:
            return "it has not finished its answer"
        return self._problem

    def wake(self) -> None:
        """What waits has changed."""
        self._woken.set()

    def stop(self) -> None:
        super().stop()
        self.wake()

    def work(self) -> None:
        with closing(self._receiver):
            self._woken.wait()
            while not self.stopping.is_set():
                self._woken.clear()
                self._send_due()
                self._rest()

    def _waiting(self) -> list[int]:
        with read_only(self._state) as db:
            numbers = notifications.waiting_for(db, self.destination.name)
        self._delivered.intersection_update(numbers)
        self._retries.keep_only(set(numbers))
        self._problem = self._retries.problem
        return [number for number in numbers if number not in self._delivered]

    def _send_due(self) -> None:
        for number in self._waiting():
            is_due = self._retries.due(number) <= time.monotonic()
            if self.stopping.is_set() or (is_due and not self._try(number)):
                return

    def _rest(self) -> None:
        due = min(map(self._retries.due, self._waiting()), default=None)
        self.stopping.wait(max(self._retries.paused_until - time.monotonic(), 0))
        if not self.stopping.is_set():
            self._woken.wait(None if due is None else max(due - time.monotonic(), 0))

    def _try(self, number: int) -> bool:
        with read_only(self._state) as db:
            waiting = notifications.read(db, number)
        if waiting is None:
            return True
        # Trimmed again, since `include_text` may have changed while it waited.
        notification = linked(trimmed(waiting.notification, self.destination), self._public_url)
        self._trying_since, failure = time.monotonic(), None
        try:
            self._receiver.send(notification)
        except UndeliveredError as error:
            failure = str(error)
            self._retries.note_failure(number, failure, error.retry_after, time.monotonic())
        else:
            self._retries.note_delivery(number)
            self._delivered.add(number)
        self._trying_since, self._problem = None, self._retries.problem
        self.work_queue.put(Notified(self.destination.name, number, delivered=failure is None))
        return failure is None
