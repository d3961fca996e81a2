"""Which documents each running audit has frozen, as that is stored."""

import base64
import zlib
from typing import Any

import numpy as np

from scalstream.engine.state.context import Context
from scalstream.sampling.sampled import Numbers

_STORED: Any = str | list[int]
"""The gaps between them, compressed. Formats 1 and 2 have a plain list."""


class FrozenNumbers:
    """Owns the numbers of each audit's documents, by watch. Equal ones are in memory once."""

    def __init__(self, context: Context) -> None:
        self._stored = context.records.table("sample", _STORED)
        self._unpacked: dict[str, Numbers] = {}
        for watch, numbers in list(self._stored.items()):
            if isinstance(numbers, list):
                self.save(watch, np.array(numbers, np.int64))
            elif numbers not in self._unpacked:
                gaps = zlib.decompress(base64.b64decode(numbers))
                self._unpacked[numbers] = np.frombuffer(gaps, "<i8").cumsum()

    @property
    def distinct(self) -> list[Numbers]:
        return list(self._unpacked.values())

    def of(self, watch: int) -> Numbers:
        """Sorted."""
        return self._unpacked[self._stored[watch]]

    def save(self, watch: int, numbers: Numbers) -> None:
        numbers = np.sort(numbers)
        gaps = np.diff(numbers, prepend=0).astype("<i8")
        packed = base64.b64encode(zlib.compress(gaps.tobytes(), 1)).decode()
        self._stored.save(watch, packed)
        self._unpacked.setdefault(packed, numbers)

    def share(self, watch: int, with_watch: int) -> None:
        self._stored.save(watch, self._stored[with_watch])

    def remove(self, watch: int) -> None:
        self._stored.remove(watch)
        self._unpacked = {packed: self._unpacked[packed] for packed in self._stored.values()}
