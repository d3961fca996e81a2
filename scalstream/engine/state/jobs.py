"""Slow work, which the host runs outside the engine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, NamedTuple, Protocol

from scalstream.engine.state.failures import Failures, JobKind

Then = Callable[[Any, float], None]
"""Takes a job's result, and the time."""


class Job(Protocol):
    """Slow work that may run in another process. It and its result can be pickled."""

    kind: ClassVar[JobKind]

    def run(self, cache: dict[str, Any]) -> Any:
        """`cache` may outlive the job, to spare the next one some work. It may also be lost."""


class SharedJob(Job, Protocol):
    """Work for several watches. Its result is a list, with an item for each."""

    def only(self, place: int) -> Job:
        """The same for one of them."""


class DocumentsNeeded(NamedTuple):
    """A job's result when it must be sent again, with its documents from this position on."""

    first: int


@dataclass(frozen=True)
class JobFailed:
    """What a host gives for the result of a job that raised, or that killed its process."""

    problem: str
    """It quotes no document."""


class _ClearCache:
    """Makes the worker forget the documents that earlier jobs left with it."""

    kind: ClassVar[JobKind] = "upkeep"

    def run(self, cache: dict[str, Any]) -> None:
        cache.clear()


@dataclass
class _Submitted:
    """An unfinished job."""

    job: Job
    then: Then
    watches: Sequence[int | None]
    on_failure: Callable[[float], None] | None = None


@dataclass
class _Gathering:
    """Puts together the results of a shared job that is run for each watch alone."""

    then: Then
    count: int
    results: dict[int, Any] = field(default_factory=dict)

    def add(self, place: int, result: list[Any], now: float) -> None:
        self.results[place] = result[0]
        if len(self.results) == self.count:
            self.then([self.results[at] for at in range(self.count)], now)


class Jobs:
    """Owns the unfinished jobs, and what is to be done with each one's result."""

    def __init__(self, failures: Failures) -> None:
        self.failures = failures
        self._new: list[Job] = []
        self._unfinished: dict[int, _Submitted] = {}
        self._to_retry: list[_Submitted] = []

    @property
    def with_host(self) -> int:
        """How many the host has collected, and has yet to finish."""
        return len(self._unfinished) - len(self._new)

    def submit(
        self,
        job: Job,
        then: Then,
        watch: int | None = None,
        on_failure: Callable[[float], None] | None = None,
    ) -> None:
        """Without `on_failure`, which takes the time, a job that fails is run again later.

        With it, its owner makes another once `failures` no longer says that it must wait.
        """
        self._add(_Submitted(job, then, [watch], on_failure))

    def submit_shared(self, job: SharedJob, then: Then, watches: Sequence[int]) -> None:
        """If it fails, it is run for each watch alone. One that fails then has None as its item."""

        def run_apart(now: float) -> None:
            add = _Gathering(then, len(watches)).add
            for place, watch in enumerate(watches):
                if len(watches) == 1:
                    add(place, [None], now)
                else:
                    on_failure = partial(add, place, [None])
                    self.submit(job.only(place), partial(add, place), watch, on_failure)

        self._add(_Submitted(job, then, watches, run_apart))

    def tick(self, now: float) -> None:
        self.failures.tick(now)
        failed, self._to_retry = self._to_retry, []
        for each in failed:
            if self.failures.must_wait(each.job.kind, each.watches[0]):
                self._to_retry.append(each)
            else:
                self._add(each)

    def collect(self) -> list[Job]:
        jobs, self._new = self._new, []
        return jobs

    def finish(self, job: Job, result: Any, now: float) -> None:
        if not (submitted := self._unfinished.pop(id(job), None)):
            return
        if not isinstance(result, JobFailed):
            for watch in () if isinstance(result, DocumentsNeeded) else submitted.watches:
                self.failures.clear(job.kind, watch)
            submitted.then(result, now)
            return
        if len(submitted.watches) == 1:
            self.failures.note(job.kind, submitted.watches[0], result.problem)
        if submitted.on_failure:
            submitted.on_failure(now)
        else:
            self._to_retry.append(submitted)

    def cancel_all(self) -> None:
        """Their results will be ignored, and the worker's cache is cleared."""
        self._new, self._unfinished, self._to_retry = [], {}, []
        self.submit(_ClearCache(), lambda result, now: None)

    def _add(self, submitted: _Submitted) -> None:
        self._new.append(submitted.job)
        self._unfinished[id(submitted.job)] = submitted
