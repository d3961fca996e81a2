"""The documents as the coordinator gets them: through the screeners' reports."""

import time
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from kafka import OffsetSpec, TopicPartition

from scalstream.store.rows import Cursor
from scalstream.transport.kafka.source import KafkaSource
from scalstream.transport.kafka.split.chain import Chain, in_a_new_era
from scalstream.transport.kafka.split.policies import CoordinatorCluster
from scalstream.transport.kafka.split.reports import Report
from scalstream.transport.ports import Batch, Source

_PROBE_SECONDS = 2
_IDLE_SECONDS = 10


@dataclass(frozen=True)
class Reported(Batch):
    """A batch of screeners' reports. Its `records` are those that they could not use."""

    reports: Sequence[Report] = ()


class DigestSource:
    """A `Source` of reports. Its cursors are the documents' own, so `run` can resume from them."""

    def __init__(self, cluster: CoordinatorCluster, documents: Source) -> None:
        """`documents` is used only to find the offsets at which reading starts."""
        self.name, self._cluster, self._documents = documents.name, cluster, documents
        self._digests = KafkaSource(cluster, cluster.config.topics.digests, "latest")

    def acknowledge(self, cursor: Cursor) -> None:
        if cursor.relay and cursor.relay.digests:
            self._digests.acknowledge(cursor.relay.digests)

    def read(self, cursor: Cursor | None) -> Generator[Batch, None, None]:
        cluster = self._cluster
        with cluster.explained(), cluster.admin() as admin:
            if cursor is None or cursor.relay is None:
                cursor = self._resumed(cursor)
            assert cursor.relay
            chain, counted = Chain(cursor, cluster.envelope), _CountedSoFar()
            with closing(self._digests.read(cursor.relay.digests)) as batches:
                for batch in batches:
                    reports = chain.follow(batch)
                    if time.time() - counted.probed_at >= _PROBE_SECONDS:
                        topic = cluster.describe(admin, self.name)
                        if topic.id == chain.cursor.identity or not chain.cursor.identity:
                            counted.probe(admin, self.name, topic.partitions)
                        elif not batch.lag:  # the old topic's digests come first
                            chain.cursor, counted = self._resumed(chain.cursor), _CountedSoFar()
                    yield counted.batch(reports, chain.cursor)

    def _resumed(self, cursor: Cursor | None) -> Cursor:
        with closing(self._documents.read(cursor)) as batches:
            return in_a_new_era(next(batches).cursor, cursor.relay if cursor else None)


class _CountedSoFar:
    """How far each partition of the documents has been counted, in offsets and in time."""

    def __init__(self) -> None:
        self.probed_at = 0.0
        self._ends: dict[int, int] | None = None
        self._time_reached: dict[int, float] = {}
        self._last_heard: dict[int, float] = {}

    def probe(self, admin: Any, topic: str, partitions: frozenset[int]) -> None:
        asked_at = time.time()
        self._ends = end_offsets(admin, topic, partitions, "read_committed")
        self.probed_at = asked_at

    def batch(self, reports: Sequence[Report], cursor: Cursor) -> Reported:
        skipped = 0
        for number, span in (item for report in reports for item in report.spans.items()):
            skipped += (span.end - span.start) * span.skipped
            if span.time is not None:
                self._time_reached[number], self._last_heard[number] = span.time, time.monotonic()
        lag = watermark = None
        if self._ends is not None:
            behind = {n: end - cursor.offsets.get(n, 0) for n, end in self._ends.items()}
            behind = {number: records for number, records in behind.items() if records > 0}
            quiet_since = time.monotonic() - _IDLE_SECONDS
            busy = behind.keys() | {n for n, at in self._last_heard.items() if at > quiet_since}
            lag = sum(behind.values())
            if busy <= self._time_reached.keys():
                watermark = min((self._time_reached[n] for n in busy), default=self.probed_at)
        unusable = [record for report in reports for record in report.unusable]
        return Reported(unusable, cursor, watermark, lag, skipped, reports=reports)


def end_offsets(admin: Any, topic: str, partitions: frozenset[int], level: str) -> dict[int, int]:
    asked = {TopicPartition(topic, number): OffsetSpec.LATEST for number in partitions}
    found = admin.list_partition_offsets(asked, level)
    return {partition.partition: entry.offset for partition, entry in found.items()}
