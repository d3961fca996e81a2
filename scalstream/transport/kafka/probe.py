"""Asks the cluster about some topics, on a thread of its own, so that reading never waits for it.

With the brokers down, a poll looks like a quiet topic. Only this tells the two apart.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Collection
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple, Self

from kafka import OffsetSpec, TopicPartition, errors

from scalstream.store.rows import Cursor, Partition
from scalstream.transport.kafka.cluster import Cluster, TopicMetadata
from scalstream.transport.kafka.connecting import is_throttled, refresh_brokers
from scalstream.transport.kafka.patience import OUTAGE_SECONDS, patiently

PROBE_SECONDS = 2
_OFFSETS_TIMEOUT_MS = 1000
_CLOSING_SECONDS = 1
_NAMED = 3


class TopicsSnapshot(NamedTuple):
    """The topics at one moment."""

    time: float
    topics: dict[str, TopicMetadata]
    ends: dict[Partition, int]
    """Of the partitions whose leaders answered."""

    def unreachable(self, cursor: Cursor) -> set[Partition]:
        """Without a topic id, a partition that is not listed may be gone for good."""
        listed = {(name, n) for name, topic in self.topics.items() for n in topic.partitions}
        known = {each for each in cursor.by_partition if self._has_id(each[0])}
        return (listed | known) - self.ends.keys()

    def _has_id(self, topic: str) -> bool:
        return topic in self.topics and bool(self.topics[topic].id)


class Probe:
    """Entering it raises kafka-python's errors, and so does `latest` once the cluster is lost."""

    def __init__(self, cluster: Cluster, wanted: Collection[str], isolation: str) -> None:
        self._cluster, self._wanted, self._isolation = cluster, wanted, isolation
        self._stopping = threading.Event()
        self._patience = 3 * cluster.options.admin["request_timeout_ms"] / 1000 + 2 * OUTAGE_SECONDS
        self._heard_at = time.monotonic()
        self._asking = threading.Lock()
        self._error: Exception | None = None
        self._lost_since: dict[Partition, float] = {}
        self._thread = threading.Thread(target=self._work, name="probe", daemon=True)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._admin = stack.enter_context(self._cluster.admin())
            self.refresh()
            self._close = stack.pop_all()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join(_CLOSING_SECONDS)

    @property
    def latest(self) -> TopicsSnapshot:
        if self._error:
            raise self._error
        if is_throttled(self._admin):
            self._heard_at = time.monotonic()
        elif time.monotonic() - self._heard_at > self._patience:
            raise errors.KafkaTimeoutError("no answer")  # an admin's calls have no time limit
        return self._latest

    def refresh(self) -> TopicsSnapshot:
        """Ask now, on the caller's thread."""
        with self._asking:  # or an older answer could replace a newer
            self._latest = patiently(self._admin, self._look)
            self._heard_at = time.monotonic()
        return self._latest

    def problem(self, unreachable: Collection[Partition]) -> str | None:
        """Names those that have been so for longer than an election takes."""
        now = time.monotonic()
        self._lost_since = {each: self._lost_since.get(each, now) for each in unreachable}
        lost = sorted(each for each, at in self._lost_since.items() if now - at > OUTAGE_SECONDS)
        names = ", ".join(f"partition {number} of {topic}" for topic, number in lost[:_NAMED])
        more = f" and {len(lost) - _NAMED:,} more" if len(lost) > _NAMED else ""
        return f"no leader answers for {names}{more}; any others are read" if lost else None

    def _work(self) -> None:
        with self._close:
            try:
                while not self._stopping.wait(PROBE_SECONDS):
                    self.refresh()
            except Exception as error:
                self._error = error

    def _look(self) -> TopicsSnapshot:
        asked_at, topics = time.time(), self._cluster.find(self._admin, self._wanted)
        by_leader, ends = defaultdict(list), dict[Partition, int]()
        for name, topic in topics.items():
            for number, leader in topic.leaders.items():
                by_leader[leader].append((name, number))
        for partitions in by_leader.values():
            # One at a time, since a broker that is down fails the whole call.
            with suppress(errors.RetriableError, errors.UnknownBrokerIdError):
                ends |= end_offsets(self._admin, partitions, self._isolation, _OFFSETS_TIMEOUT_MS)
        if len(ends) < sum(map(len, by_leader.values())):
            if is_throttled(self._admin):
                raise errors.NodeNotReadyError("throttled")
            refresh_brokers(self._admin)
        return TopicsSnapshot(asked_at, topics, ends)


def end_offsets(
    admin: Any, partitions: Collection[Partition], isolation: str, timeout_ms: int | None = None
) -> dict[Partition, int]:
    asked = {TopicPartition(*partition): OffsetSpec.LATEST for partition in partitions}
    found = admin.list_partition_offsets(asked, isolation, timeout_ms)
    return {partition: entry.offset for partition, entry in found.items()}
