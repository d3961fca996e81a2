"""Gives freed memory back to the system."""

import ctypes
import time

_SECONDS_BETWEEN = 2


class FreeMemory:
    """glibc keeps what large batches and jobs have freed, which can come to hundreds of MB."""

    def __init__(self) -> None:
        self._trim, self._released_at = getattr(ctypes.CDLL(None), "malloc_trim", None), 0.0

    def release_if_due(self) -> None:
        if self._trim and time.monotonic() - self._released_at >= _SECONDS_BETWEEN:
            self._trim(0)
            self._released_at = time.monotonic()
