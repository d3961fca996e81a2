"""The documents as the coordinator gets them: through the screeners' reports."""

import time
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from kafka import OffsetSpec, TopicPartition

from scalstream.config.topic_names import SEVERAL, selection_of
from scalstream.store.rows import Cursor, Partition
from scalstream.transport.kafka.cluster import TopicMetadata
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
                        topics = cluster.find(admin, cluster.config.topics.wanted)
                        if not are_still(chain.cursor, topics):
                            if not batch.lag:  # the old topic's digests come first
                                chain.cursor, counted = self._resumed(chain.cursor), _CountedSoFar()
                        else:
                            if self._has_grown(chain.cursor, topics):
                                chain.cursor = self._resumed(chain.cursor)
                            counted.probe(admin, topics)
                    yield counted.batch(reports, chain.cursor)

    def _has_grown(self, cursor: Cursor, topics: Mapping[str, TopicMetadata]) -> bool:
        """By a topic, or by a pattern that none matches yet."""
        selection = selection_of(self._cluster.config.topics.wanted)
        same = topics.keys() == cursor.topics.keys() and cursor.identity == selection
        return cursor.source == SEVERAL and not same

    def _resumed(self, cursor: Cursor | None) -> Cursor:
        with closing(self._documents.read(cursor)) as batches:
            resumed = next(batches).cursor
        if cursor is None or cursor.relay is None:
            return in_a_new_era(resumed, None)
        topics = resumed.by_topic
        if all(
            name in topics and topics[name].epoch == own.epoch
            for name, own in cursor.by_topic.items()
        ):
            # Topics were only added, so all that screeners have done stays good.
            added = {name: own for name, own in topics.items() if name not in cursor.by_topic}
            former = {name: own for name, own in cursor.former.items() if name not in added}
            update = {
                "topics": cursor.topics | added,
                "former": former,
                "identity": resumed.identity,
            }
            return cursor.model_copy(update=update)
        return in_a_new_era(resumed, cursor.relay)


def are_still(cursor: Cursor, topics: Mapping[str, TopicMetadata]) -> bool:
    """Whether each of the cursor's topics is among these, and has not been made again."""
    own = cursor.by_topic.items()
    return all(name in topics and each.identity in ("", topics[name].id) for name, each in own)


class _CountedSoFar:
    """How far each partition of the documents has been counted, in offsets and in time."""

    def __init__(self) -> None:
        self.probed_at = 0.0
        self._ends: dict[Partition, int] | None = None
        self._time_reached: dict[Partition, float] = {}
        self._last_heard: dict[Partition, float] = {}

    def probe(self, admin: Any, topics: Mapping[str, TopicMetadata]) -> None:
        asked_at = time.time()
        partitions = [(name, n) for name, topic in topics.items() for n in topic.partitions]
        self._ends = end_offsets(admin, partitions, "read_committed")
        self.probed_at = asked_at

    def batch(self, reports: Sequence[Report], cursor: Cursor) -> Reported:
        skipped = 0
        for number, span in (item for report in reports for item in report.spans.items()):
            skipped += (span.end - span.start) * span.skipped
            if span.time is not None:
                self._time_reached[number], self._last_heard[number] = span.time, time.monotonic()
        lag = watermark = None
        if self._ends is not None:
            counted = cursor.by_partition
            behind = {n: end - counted.get(n, 0) for n, end in self._ends.items()}
            behind = {number: records for number, records in behind.items() if records > 0}
            quiet_since = time.monotonic() - _IDLE_SECONDS
            busy = behind.keys() | {n for n, at in self._last_heard.items() if at > quiet_since}
            lag = sum(behind.values())
            if busy <= self._time_reached.keys():
                watermark = min((self._time_reached[n] for n in busy), default=self.probed_at)
        unusable = [record for report in reports for record in report.unusable]
        return Reported(unusable, cursor, watermark, lag, skipped, reports=reports)


def end_offsets(admin: Any, partitions: Iterable[Partition], level: str) -> dict[Partition, int]:
    asked = {TopicPartition(*partition): OffsetSpec.LATEST for partition in partitions}
    found = admin.list_partition_offsets(asked, level)
    return {partition: entry.offset for partition, entry in found.items()}
