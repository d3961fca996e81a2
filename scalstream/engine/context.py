"""What every part of the coordinator shares."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import numpy as np

from scalstream.config.engine import Settings
from scalstream.engine.changes import Job
from scalstream.engine.journal import Archive, Journal
from scalstream.review.calendar import Calendar
from scalstream.sampling.keys import Part, Secret

Continuation = Callable[[Any, float], None]
"""Takes a job's result and the time."""


@dataclass(slots=True)
class Totals:
    documents_seen: int = 0
    numbers_used: int = 0
    labels_allowed: float = 0.0
    granted_at: float | None = None
    arrivals_by_hour: dict[int, int] = field(default_factory=dict)


class Context:
    def __init__(
        self, settings: Settings, secret: bytes, archive: Archive, keep_state: bool
    ) -> None:
        self.settings = settings
        self.secret = Secret(secret)
        self.calendar = Calendar(settings.budget)
        self.journal = Journal(keep_state)
        self.totals = archive.take("totals", Totals).get(0, Totals())
        self._new_jobs: list[Job] = []
        self._running: dict[int, tuple[Job, Continuation]] = {}

    @property
    def jobs_with_host(self) -> int:
        """Those that the host has taken, and has yet to finish."""
        return len(self._running) - len(self._new_jobs)

    def number(self) -> int:
        """A record's key. Later ones are larger."""
        self.totals.numbers_used += 1
        return self.totals.numbers_used

    def random(self, *parts: Part) -> np.random.Generator:
        return np.random.default_rng(self.secret.seed(*parts))

    def submit(self, job: Job, then: Continuation) -> None:
        self._new_jobs.append(job)
        self._running[id(job)] = job, then

    def take_jobs(self) -> list[Job]:
        jobs, self._new_jobs = self._new_jobs, []
        return jobs

    def finish(self, job: Job, result: Any, now: float) -> None:
        self._running.pop(id(job))[1](result, now)


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
