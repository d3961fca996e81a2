"""How far some partitions have been read, in records and in time."""

import time
from collections.abc import Collection, Mapping

from scalstream.store.rows import Partition

STALLED_SECONDS, STALLED_POLLS = 60, 100
_IDLE_SECONDS = 10


class ReadingProgress:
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


class Stalls:
    """Finds a partition that has records, of which the broker sends none.

    A damaged length in its log does that. So does slow remote storage, so nothing is skipped.
    """

    def __init__(self) -> None:
        self._since: dict[tuple[Partition, int], tuple[float, int]] = {}

    def problem(
        self, offsets: Mapping[Partition, int], ends: Mapping[Partition, int]
    ) -> str | None:
        """Call it after each poll that had room for more."""
        now, before = time.monotonic(), self._since
        self._since = {}
        for partition, offset in offsets.items():
            if offset < ends[partition]:
                since, polls = before.get((partition, offset), (now, 0))
                self._since[partition, offset] = since, polls + 1
        for ((topic, number), offset), (since, polls) in self._since.items():
            if now - since > STALLED_SECONDS and polls > STALLED_POLLS:
                return (
                    f"the broker sends nothing from offset {offset} of partition {number} of"
                    f" {topic}; if its log is damaged, have another replica lead it"
                )
        return None
