"""Which jobs keep failing, and how long each must wait before its next try."""

from dataclasses import dataclass, field
from typing import Literal

from scalstream.engine.state.records import Records

JobKind = Literal["refit", "search", "estimate", "audit", "encoding", "upkeep"]

FIRST_WAIT_SECONDS = 10
_LONGEST_WAIT_SECONDS = 1800
_FORGOTTEN_AFTER_SECONDS = 6 * 3600
"""Without a new try for so long, the job is no longer wanted, as when its audit was cancelled."""


@dataclass(slots=True)
class Failure:
    """The tries of one kind of job that have failed since it last succeeded."""

    kind: JobKind
    watch: int | None
    """None if it serves all."""
    tries: int = 0
    problem: str = ""


@dataclass(slots=True)
class _Stored:
    """All of them, as they are stored."""

    failed_jobs: list[Failure] = field(default_factory=list)


class Failures:
    """Owns the failures. They outlive a restart, which ends their waits."""

    def __init__(self, records: Records) -> None:
        self._failures = records.part("totals", _Stored)[0].failed_jobs
        self._since_tried: dict[tuple[JobKind, int | None], float] = {}
        self._now: float | None = None

    def of(self, watch: int) -> list[Failure]:
        return [each for each in self._failures if each.watch in (watch, None)]

    def must_wait(self, kind: JobKind, watch: int | None) -> bool:
        if not (failure := self._find(kind, watch)):
            return False
        wait: float = min(FIRST_WAIT_SECONDS << min(failure.tries - 1, 20), _LONGEST_WAIT_SECONDS)
        return self._since_tried.get((kind, watch), wait) < wait

    def note(self, kind: JobKind, watch: int | None, problem: str) -> None:
        if self.must_wait(kind, watch):
            return  # it was queued before the last one failed
        if not (failure := self._find(kind, watch)):
            self._failures.append(failure := Failure(kind, watch))
        failure.tries, failure.problem = failure.tries + 1, problem
        self._since_tried[kind, watch] = 0

    def clear(self, kind: JobKind, watch: int | None) -> None:
        if failure := self._find(kind, watch):
            self._failures.remove(failure)
            self._since_tried.pop((kind, watch), None)

    def tick(self, now: float) -> None:
        # Times are summed, so that a clock which goes back lengthens no wait.
        passed, self._now = 0 if self._now is None else max(now - self._now, 0), now
        for key in [(each.kind, each.watch) for each in self._failures]:
            self._since_tried[key] = self._since_tried.get(key, _LONGEST_WAIT_SECONDS) + passed
            if self._since_tried[key] > _FORGOTTEN_AFTER_SECONDS:
                self.clear(*key)

    def _find(self, kind: JobKind, watch: int | None) -> Failure | None:
        return next((f for f in self._failures if (f.kind, f.watch) == (kind, watch)), None)
