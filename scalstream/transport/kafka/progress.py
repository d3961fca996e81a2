"""How far some partitions have been read, in records and in time."""

import time
from collections.abc import Collection, Mapping

from scalstream.store.rows import Partition

_IDLE_SECONDS = 10


class Progress:
    def __init__(self) -> None:
        self._time_reached: dict[Partition, float] = {}
        self._last_heard: dict[Partition, float] = {}

    def note(self, partition: Partition, arrival_time: float) -> None:
        self._time_reached[partition], self._last_heard[partition] = arrival_time, time.monotonic()

    def measure(
        self,
        offsets: Mapping[Partition, int],
        ends: Mapping[Partition, int],
        unreachable: Collection[Partition],
        asked_at: float,
    ) -> tuple[int, float | None]:
        """The lag, and the watermark. Records may wait in a partition that cannot be reached."""
        behind = {
            each: left for each, end in ends.items() if (left := end - offsets.get(each, 0)) > 0
        }
        quiet_since = time.monotonic() - _IDLE_SECONDS
        busy = {
            *behind,
            *unreachable,
            *(p for p, at in self._last_heard.items() if at > quiet_since),
        }
        if not busy <= self._time_reached.keys():
            return sum(behind.values()), None
        return sum(behind.values()), min(
            map(self._time_reached.__getitem__, busy), default=asked_at
        )
