"""Slow work, which the host runs outside the engine."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol


class Job(Protocol):
    """Slow work that may run in another process. It and its result can be pickled."""

    def run(self, cache: dict[str, Any]) -> Any:
        """`cache` may outlive the job, to spare the next one some work. It may also be lost."""


class DocumentsNeeded(NamedTuple):
    """A job's result when it must be sent again, with its documents from this position on."""

    first: int


class _ClearCache:
    """Makes the worker forget the documents that earlier jobs left with it."""

    def run(self, cache: dict[str, Any]) -> None:
        cache.clear()


class Jobs:
    """Owns the unfinished jobs, and what is to be done with each one's result."""

    def __init__(self) -> None:
        self._new: list[Job] = []
        self._unfinished: dict[int, tuple[Job, Callable[[Any, float], None]]] = {}

    @property
    def with_host(self) -> int:
        """How many the host has collected, and has yet to finish."""
        return len(self._unfinished) - len(self._new)

    def submit(self, job: Job, then: Callable[[Any, float], None]) -> None:
        """`then` gets the result and the time."""
        self._new.append(job)
        self._unfinished[id(job)] = job, then

    def collect(self) -> list[Job]:
        jobs, self._new = self._new, []
        return jobs

    def finish(self, job: Job, result: Any, now: float) -> None:
        if waiting := self._unfinished.pop(id(job), None):
            waiting[1](result, now)

    def cancel_all(self) -> None:
        """Their results will be ignored, and the worker's cache is cleared."""
        self._new, self._unfinished = [], {}
        self.submit(_ClearCache(), lambda result, now: None)
