"""A screener's place in the consumer group: it reads documents, and commits what came of them."""

import base64
import struct
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import Any, NamedTuple

from kafka import (
    ConsumerRebalanceListener,
    OffsetAndMetadata,
    TopicPartition,
    errors,
)
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor

from scalstream.engine.watches.quota import PartitionAlerts, partition_number
from scalstream.store.rows import Cursor, Partition
from scalstream.transport.kafka.cluster import Cluster
from scalstream.transport.kafka.connecting import connect
from scalstream.transport.kafka.internals.consumer import Consumer, misplaced
from scalstream.transport.kafka.receiving import RecordReceiver, last_times
from scalstream.transport.kafka.split.notices import Notice
from scalstream.transport.kafka.split.reports import Span
from scalstream.transport.kafka.split.transactions import ProducerRecord, Transactions
from scalstream.transport.kafka.wire.batches import Run
from scalstream.transport.ports import Received

_DEFAULTS = {
    "session_timeout_ms": 15_000,
    "heartbeat_interval_ms": 1000,
    "metadata_max_age_ms": 10_000,
    # By range, the first screener would get every topic of one partition.
    "partition_assignment_strategy": (RoundRobinPartitionAssignor, RangePartitionAssignor),
}
_POLL_MS = 250
_TIMEOUT_MS = 5000
_MOST_RECORDS = 20_000
_MOST_BYTES = 16 << 20
# A watch's number and its alert count. All watches must fit an offset's 4096-character metadata.
_SPENT = struct.Struct(">QI")


class Polled(NamedTuple):
    """What one poll read, the offsets that it covers, and where truncated logs now end."""

    records: Sequence[Received]
    spans: dict[Partition, Span]
    rewound: dict[Partition, int]
    damaged: Sequence[Received] = ()


class _Listener(ConsumerRebalanceListener):  # type: ignore[misc]
    """Pauses new partitions until `seek_committed` has run. Called on kafka-python's thread."""

    def __init__(self, consumer: Consumer) -> None:
        self._consumer = consumer
        self.assignment: tuple[Any, list[Any]] | None = None
        """The group's generation with its partitions, so that no later generation commits them."""

    def on_partitions_revoked(self, revoked: Any) -> None:
        self.assignment = None
        # Without this, a join that new metadata began never ends if it outlasts one poll.
        self._consumer.ask_to_rejoin()

    def on_partitions_assigned(self, assigned: Any) -> None:
        partitions = sorted(self._consumer.assignment())
        for partition in partitions:
            self._consumer.pause(partition)
            self._consumer.seek(partition, 0)
        self.assignment = self._consumer.group_metadata(), partitions


class Member:
    """A screener's consumer and producer for one era. After a kafka-python error, make another."""

    def __init__(
        self, cluster: Cluster, notice: Notice, name: str, receiver: RecordReceiver
    ) -> None:
        self.era, self.topics, self._receiver = notice.era, sorted(notice.cursor.by_topic), receiver
        self.offsets: dict[Partition, int] = {}
        """Where each of our partitions has been committed."""
        self.spent: dict[int, PartitionAlerts] = {}
        self._most_records = _MOST_RECORDS
        self._positioned: tuple[Any, list[Any]] | None = None
        # Only under read_committed does Kafka make us wait for a predecessor's open transaction.
        own = {"group_id": cluster.config.group, "isolation_level": "read_committed"}
        with ExitStack() as stack:
            self._transactions = stack.enter_context(closing(Transactions(cluster, name)))
            options = _DEFAULTS | cluster.options.consumer | own
            self._consumer: Consumer = connect(
                Consumer, options | {"with_headers": receiver.needs_headers}
            )
            stack.callback(self._consumer.close, autocommit=False, timeout_ms=_TIMEOUT_MS)
            self._listener = _Listener(self._consumer)
            self._consumer.subscribe(self.topics, listener=self._listener)
            self.close = stack.pop_all().close

    @property
    def is_positioned(self) -> bool:
        return self._positioned is not None and self._positioned is self._listener.assignment

    def seek_committed(self, counted: Cursor) -> bool:
        """Go to the committed offsets. False, within seconds, while the group is not settled."""
        self._positioned, self.offsets, self.spent = None, {}, {}
        if assignment := self._listener.assignment:
            self._consumer.pause(*assignment[1])
        self._consumer.take(0 if assignment else _POLL_MS)
        if (assignment := self._listener.assignment) is None:
            return False
        offsets, spent, starts = {}, {}, counted.by_partition
        for partition in assignment[1]:
            try:
                committed = self._consumer.committed(partition, True, _TIMEOUT_MS)
            except errors.KafkaTimeoutError:
                return False
            offsets[partition] = starts.get(partition, 0)
            if committed and committed.metadata.startswith(f"{self.era} "):
                offsets[partition] = committed.offset
                spent[self._number(partition)] = _spent_of(committed.metadata)
        if assignment is not self._listener.assignment:
            return False
        for partition in assignment[1]:
            self._consumer.seek(partition, offsets[partition])
        self._consumer.resume(*assignment[1])
        self._positioned, self.offsets, self.spent = assignment, offsets, spent
        return True

    def reset_position(self) -> None:
        """Require another `seek_committed`, so that uncommitted records are read again."""
        self._positioned = None

    def limit_polls(self, records: int) -> None:
        self._most_records = min(max(records, 1), _MOST_RECORDS)

    def poll(self, most: int | None = None) -> Polled | None:
        """The records that have arrived. None if the group has rebalanced meanwhile."""
        runs: list[Run] = []
        room, size, wait = min(most or self._most_records, self._most_records), 0, _POLL_MS
        try:
            while room > 0 and size < _MOST_BYTES and self.is_positioned:
                if not (taken := self._consumer.take(wait, room)):
                    break
                runs, wait = runs + taken, 0
                room -= sum(len(run.records) + len(run.damaged) for run in taken)
                size += sum(run.size for run in taken)
        except (errors.OffsetOutOfRangeError, errors.LogTruncationError) as error:
            return self._recover(misplaced(error))
        if not self.is_positioned:
            return None
        records, damaged = self._receiver.receive(runs, time.time())
        times = last_times(runs, records)
        spans = {
            run.partition: Span(self.offsets[run.partition], run.end, times.get(run.partition))
            for run in runs
        }
        return Polled(records, spans, {}, damaged)

    def commit(self, records: Sequence[ProducerRecord], spans: dict[Partition, Span]) -> bool:
        """False if the partitions are no longer ours, and then nothing has been sent."""
        offsets = {
            TopicPartition(*partition): OffsetAndMetadata(span.end, self._metadata(partition))
            for partition, span in spans.items()
        }
        assert self._positioned
        if committed := self._transactions.commit(records, offsets, self._positioned[0]):
            self.offsets |= {partition: span.end for partition, span in spans.items()}
        if not committed or any(span.skipped for span in spans.values()):
            self.reset_position()
        return committed

    def _recover(self, forks: dict[Any, int | None]) -> Polled | None:
        """Move to offsets that exist, after retention or a truncated log has removed ours."""
        partitions = [partition for partition in forks if partition in self.offsets]
        first = self._consumer.first_offsets(partitions)
        ends = self._consumer.last_offsets(partitions)
        spans, rewound = {}, {}
        for partition in partitions:
            fork = forks[partition]
            if (offset := self.offsets[partition]) < first[partition]:
                spans[partition] = Span(offset, first[partition], skipped=True)
            elif offset > (end := ends[partition] if fork is None else fork):
                rewound[partition] = end
        if not spans and not rewound:
            self.reset_position()
        return Polled([], spans, rewound) if self.is_positioned else None

    def _number(self, partition: Partition) -> int:
        return partition_number(*partition, self.topics)

    def _metadata(self, partition: Partition) -> str:
        spent = self.spent.get(self._number(partition), PartitionAlerts())
        packed = b"".join(_SPENT.pack(*entry) for entry in spent.alerts.items())
        return f"{self.era} {spent.day} {base64.b85encode(packed).decode()}"


def _spent_of(metadata: str) -> PartitionAlerts:
    _, day, packed = metadata.split(" ")
    return PartitionAlerts(int(day), Counter(dict(_SPENT.iter_unpack(base64.b85decode(packed)))))
