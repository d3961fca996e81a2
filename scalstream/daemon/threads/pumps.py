"""The threads that wait for the network or a file, so that the main thread never does."""

import threading
import time
from collections.abc import Sequence
from contextlib import closing
from queue import SimpleQueue

from scalstream.daemon.threads.events import Delivered, Ended, Failed, Read, Trouble, WorkQueue
from scalstream.store.rows import Cursor, Input, Outgoing
from scalstream.transport.ports import Sink, Source, ThrottledError, UnavailableError

STUCK_SECONDS = 300
_RETRY_SECONDS = 1


class ServiceThread(threading.Thread):
    """A thread that reports its own failure, and shows when it is stuck."""

    patience: float = STUCK_SECONDS

    def __init__(self, name: str, work_queue: WorkQueue) -> None:
        # A daemon thread: one that hangs in a library must not hold up the exit.
        super().__init__(name=name, daemon=True)
        self.work_queue = work_queue
        self.stopping = threading.Event()
        self.busy_since: float | None = None
        """When it entered a call that should return well within `patience`."""

    @property
    def is_stuck(self) -> bool:
        since = self.busy_since
        return since is not None and time.monotonic() - since > self.patience

    def run(self) -> None:
        try:
            self.work()
        except Exception as error:
            self.work_queue.put(Failed(error))
        except SystemExit:
            self.work_queue.put(Failed(OSError(f"the {self.name} thread has ended")))

    def work(self) -> None:
        raise NotImplementedError

    def stop(self) -> None:
        self.stopping.set()

    def wait_to_retry(self, error: UnavailableError) -> None:
        if not isinstance(error, ThrottledError):
            self.work_queue.put(Trouble(self.name, str(error)))
        self.stopping.wait(_RETRY_SECONDS)


class InputReader(ServiceThread):
    """Hands over a batch once the one before it is stored. On a backlog it reads one ahead."""

    def __init__(
        self, input: Input, source: Source, cursor: Cursor | None, work_queue: WorkQueue
    ) -> None:
        super().__init__(input, work_queue)
        self._input, self._source, self._cursor = input, source, cursor
        self._wanted = threading.Event()
        self._wanted.set()

    def acknowledge(self, cursor: Cursor) -> None:
        self._source.acknowledge(cursor)

    def ask_for_more(self) -> None:
        self._wanted.set()

    def work(self) -> None:
        while not self.stopping.is_set():
            try:
                self._read()
                break
            except UnavailableError as error:
                self.wait_to_retry(error)
        self.busy_since = None
        self.work_queue.put(Ended(self._input))

    def _read(self) -> None:
        self.busy_since = time.monotonic()
        with closing(self._source.read(self._cursor)) as batches:
            for batch in batches:
                self.busy_since = None
                self._wanted.wait()
                self._wanted.clear()
                self._cursor = batch.cursor
                # Even when stopping: standard input cannot be read again.
                self.work_queue.put(Read(self._input, batch))
                if self.stopping.is_set():
                    self._wanted.wait()
                    return
                if batch.lag == 0:
                    # A batch read now would leave all that comes meanwhile to wait a second turn.
                    self._wanted.wait()
                self.busy_since = time.monotonic()


class Sender(ServiceThread):
    """Sends chunks of outbox messages in order, and keeps trying each until it is delivered."""

    def __init__(self, sink: Sink, work_queue: WorkQueue) -> None:
        super().__init__("output", work_queue)
        self._sink = sink
        self._chunks: SimpleQueue[Sequence[Outgoing]] = SimpleQueue()
        self._retrying = False
        self._replacements: dict[int, Outgoing] = {}
        self.taken = 0
        """The number of the last message that it was given."""

    @property
    def has_room(self) -> bool:
        """One chunk may wait behind the one being sent, unless that is in trouble."""
        return self._chunks.empty() and not self._retrying

    def send(self, messages: Sequence[Outgoing]) -> None:
        self.taken = messages[-1].number
        self._chunks.put(messages)

    def replace(self, messages: Sequence[Outgoing]) -> None:
        """From the next try on, these go out for the ones of the same numbers."""
        self._replacements = {message.number: message for message in messages}

    def stop(self) -> None:
        super().stop()
        self._chunks.put([])

    def work(self) -> None:
        with closing(self._sink):
            while messages := self._chunks.get():
                self._deliver(messages)
                self.busy_since = None

    def _deliver(self, messages: Sequence[Outgoing]) -> None:
        while not self.stopping.is_set():
            self.busy_since = time.monotonic()
            messages = [self._replacements.pop(message.number, message) for message in messages]
            try:
                self._sink.send(messages)
            except UnavailableError as error:
                self._retrying = True
                self.wait_to_retry(error)
            else:
                self._retrying = False
                self.work_queue.put(Delivered(messages[-1].number))
                return
