"""When a destination, and each notification that it has failed to take, is tried again."""

import random
from collections.abc import Collection
from typing import NamedTuple

FIRST_WAIT_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 300
_LONGEST_ASKED_WAIT_SECONDS = 3600
_TRIES_IN_ORDER = 5
"""After so many the fault may be the notification's own, and later ones go ahead of it."""


class Setback(NamedTuple):
    """A notification's failures so far."""

    failures: int
    cause: str
    due: float


class Retries:
    """Times are of any steady clock."""

    def __init__(self) -> None:
        self.paused_until = 0.0
        self._failures_in_a_row = 0
        self._setbacks: dict[int, Setback] = {}

    @property
    def problem(self) -> str | None:
        """The latest failure of a notification that still waits."""
        return next((each.cause for each in reversed(self._setbacks.values())), None)

    def due(self, number: int) -> float:
        setback = self._setbacks.get(number)
        return max(self.paused_until, setback.due if setback else 0)

    def note_delivery(self, number: int) -> None:
        self._setbacks.pop(number, None)
        self._failures_in_a_row = 0

    def note_failure(self, number: int, cause: str, asked_wait: float, now: float) -> None:
        before = self._setbacks.pop(number, None)
        failures = before.failures + 1 if before else 1
        self._failures_in_a_row += 1
        pause = _back_off(self._failures_in_a_row) * random.uniform(0.8, 1)
        self.paused_until = now + max(pause, min(asked_wait, _LONGEST_ASKED_WAIT_SECONDS))
        due = now if failures < _TRIES_IN_ORDER else self.paused_until + _back_off(failures)
        self._setbacks[number] = Setback(failures, cause, due)

    def keep_only(self, waiting: Collection[int]) -> None:
        self._setbacks = {n: setback for n, setback in self._setbacks.items() if n in waiting}


def _back_off(failures: int) -> float:
    return min(FIRST_WAIT_SECONDS * 2.0 ** min(failures - 1, 30), LONGEST_WAIT_SECONDS)
