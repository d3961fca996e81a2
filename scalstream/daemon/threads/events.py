"""What other threads, and signal handlers, tell the main thread."""

from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, NamedTuple, TypeVar

from scalstream.engine.state.jobs import Job
from scalstream.messages import Verdict
from scalstream.store.rows import Input
from scalstream.transport.ports import Batch

_CALL_SECONDS = 30

Result = TypeVar("Result")


class Read(NamedTuple):
    """A batch has been read."""

    input: Input
    batch: Batch


class Ended(NamedTuple):
    """An input has no more."""

    input: Input


class Delivered(NamedTuple):
    """The outbox's messages up to this one have been sent."""

    number: int


class Notified(NamedTuple):
    """A destination has taken a notification, or failed to."""

    destination: str
    number: int
    delivered: bool


class MachineReplied(NamedTuple):
    """The built-in machine judge has a verdict, or has given up with a `skip`."""

    request_id: str
    verdict: Verdict
    prompt_tokens: int
    completion_tokens: int


class Finished(NamedTuple):
    """The worker has run a job."""

    job: Job
    result: Any


class Trouble(NamedTuple):
    """A part cannot work just now, and keeps trying."""

    part: str
    problem: str | None
    """None once it works again."""


class Failed(NamedTuple):
    """A thread has ended on an error."""

    error: Exception


class Call(NamedTuple):
    """Work for the main thread. The answer is given once what it did is stored."""

    action: Callable[[float], Any]
    """Takes the time. It refuses with RefusedError, before it changes anything."""
    answer: Future[Any]
    shows_in_status: bool


class Signalled(NamedTuple):
    """The process got a signal."""

    number: int


Work = (
    Read
    | Ended
    | Delivered
    | Notified
    | MachineReplied
    | Finished
    | Trouble
    | Failed
    | Call
    | Signalled
)
# A SimpleQueue, since only its `put` is safe in a signal handler.
WorkQueue = SimpleQueue[Work]


def call(
    work_queue: WorkQueue, action: Callable[[float], Result], shows_in_status: bool = False
) -> Result:
    """Have the main thread do it. Raises what the action does, or TimeoutError."""
    answer: Future[Result] = Future()
    work_queue.put(Call(action, answer, shows_in_status))
    try:
        return answer.result(_CALL_SECONDS)
    finally:
        # A caller who was told that it failed should not find it done later.
        answer.cancel()
