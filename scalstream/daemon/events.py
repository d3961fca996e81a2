"""What other threads, and signal handlers, tell the main thread."""

from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, NamedTuple

from scalstream.engine.changes import Job
from scalstream.store.rows import Input
from scalstream.transport.ports import Batch


class Read(NamedTuple):
    input: Input
    batch: Batch


class Ended(NamedTuple):
    input: Input


class Delivered(NamedTuple):
    number: int
    """The last of the outbox messages that were handed to the sender."""


class Finished(NamedTuple):
    job: Job
    result: Any


class Trouble(NamedTuple):
    """A part cannot work just now, and keeps trying."""

    part: str
    problem: str


class Failed(NamedTuple):
    """A thread has ended on an error."""

    error: Exception


class Call(NamedTuple):
    """Work for the main thread. The answer is given once what it did is stored."""

    action: Callable[[float], Any]
    """Takes the time. It refuses with KeyError or ValueError, before it changes anything."""
    answer: Future[Any]
    shows_in_status: bool


class Signalled(NamedTuple):
    number: int


Event = Read | Ended | Delivered | Finished | Trouble | Failed | Call | Signalled
# A SimpleQueue, since only its `put` is safe in a signal handler.
Inbox = SimpleQueue[Event]
