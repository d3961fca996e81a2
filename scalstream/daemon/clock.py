"""The wall clock, watched for jumps."""

import logging
import time

log = logging.getLogger(__name__)

_SMALLEST_JUMP_SECONDS = 60
_DOUBTED_SECONDS = 86400


class Clock:
    def __init__(self, stopped_at: float | None) -> None:
        """`stopped_at` is the time that the last run had reached."""
        self.now, self._steady = time.time(), time.monotonic()
        self._jumped_at = float("-inf")
        if stopped_at:
            self.now = max(self.now, stopped_at)

    @property
    def is_doubted(self) -> bool:
        """For a day after a jump, which may yet be taken back."""
        return self._steady - self._jumped_at < _DOUBTED_SECONDS

    def advance(self) -> float:
        """Read `now` again. Returns the seconds by which it has jumped, or 0."""
        now, steady = time.time(), time.monotonic()
        jump = (now - self.now) - (steady - self._steady)
        self.now, self._steady = now, steady
        if abs(jump) < _SMALLEST_JUMP_SECONDS:
            return 0
        self._jumped_at = steady
        log.error("the clock jumped", extra={"seconds": round(jump)})
        return jump
