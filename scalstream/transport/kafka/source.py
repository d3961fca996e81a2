"""Reads a topic from the offsets in our own state. The consumer group only mirrors them."""

import logging
import time
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from datetime import timedelta
from operator import attrgetter
from typing import Any

import numpy as np
from kafka import KafkaConsumer, TopicPartition, errors

from scalstream.store.rows import Cursor
from scalstream.text.document import from_columns
from scalstream.transport.kafka.cluster import Cluster, TopicMetadata
from scalstream.transport.kafka.connecting import connect
from scalstream.transport.kafka.group import OffsetMirror
from scalstream.transport.ports import Batch, Received

log = logging.getLogger(__name__)

_POLL_MS = 500
_SECOND_POLL_MS = 25
_PROBE_SECONDS = 2
_PROBE_TIMEOUT_MS = 5000
_IDLE_SECONDS = 10
# Earlier timestamps are placeholders, or seconds that were sent as milliseconds.
_EARLIEST_TIMESTAMP_MS = 365 * 86_400_000


class KafkaSource:
    """A `Source` over one topic."""

    def __init__(
        self, cluster: Cluster, topic: str, start: str, window: int | timedelta | None = None
    ) -> None:
        self.name = topic
        self._cluster, self._start, self._window = cluster, start, window
        self._acknowledged: Cursor | None = None
        self._group = OffsetMirror(cluster)

    def acknowledge(self, cursor: Cursor) -> None:
        self._acknowledged = cursor

    def read(self, cursor: Cursor | None) -> Generator[Batch, None, None]:
        with self._cluster.explained(), self._cluster.admin() as admin, closing(self._group):
            while True:
                # A new consumer whenever the topic changes: it must forget what it has fetched.
                topic = self._cluster.describe(admin, self.name)
                with closing(connect(KafkaConsumer, self._cluster.options.consumer)) as consumer:
                    reader = _TopicReader(consumer, self._resume(consumer, topic, cursor))
                    try:
                        yield from self._follow(admin, topic, reader)
                    except GeneratorExit:
                        self._group.show(self._acknowledged, reader.cursor)
                        raise
                    cursor = reader.cursor

    def _follow(
        self, admin: Any, topic: TopicMetadata, reader: "_TopicReader"
    ) -> Generator[Batch, None, None]:
        """Ends when the topic has gained partitions or has been made again."""
        # The starting point is stored even if nothing arrives, or "latest" would move on restart.
        yield reader.batch([])
        probed = time.monotonic()
        while True:
            try:
                batch = reader.poll()
            except (errors.OffsetOutOfRangeError, errors.LogTruncationError) as error:
                if self._cluster.describe(admin, self.name) != topic:
                    return
                batch = reader.recover(getattr(error, "divergent_offsets", {}))
            yield batch
            if time.monotonic() - probed >= _PROBE_SECONDS:
                # With the broker down, a poll looks like a quiet topic. These calls raise.
                if self._cluster.describe(admin, self.name) != topic:
                    return
                reader.probe()
                self._group.show(self._acknowledged, reader.cursor)
                probed = time.monotonic()

    def _resume(self, consumer: Any, topic: TopicMetadata, cursor: Cursor | None) -> Cursor:
        partitions = [TopicPartition(self.name, number) for number in sorted(topic.partitions)]
        first = _numbered(consumer.beginning_offsets(partitions, _PROBE_TIMEOUT_MS))
        if cursor is None:
            ends = _numbered(consumer.end_offsets(partitions, _PROBE_TIMEOUT_MS))
            cursor = Cursor(source=self.name, identity=topic.id)
            if self._start == "history":
                offsets = self._one_window_back(consumer, first, ends)
                return cursor.model_copy(update={"offsets": offsets, "history_until": ends})
            return cursor.model_copy(update={"offsets": ends if self._start == "latest" else first})
        if cursor.identity not in ("", topic.id) or not cursor.offsets.keys() <= topic.partitions:
            log.warning("the topic was made again", extra={"topic": self.name})
            cursor = Cursor(source=self.name, epoch=cursor.epoch + 1)
        return cursor.model_copy(update={"identity": topic.id, "offsets": first | cursor.offsets})

    def _one_window_back(
        self, consumer: Any, first: dict[int, int], ends: dict[int, int]
    ) -> dict[int, int]:
        if isinstance(self._window, timedelta):
            since = max(time.time() - self._window.total_seconds(), 0) * 1000
            asked = {TopicPartition(self.name, number): since for number in ends}
            found = _numbered(consumer.offsets_for_times(asked, _PROBE_TIMEOUT_MS))
            return {n: min(found[n].offset, end) if found[n] else end for n, end in ends.items()}
        held = sum(ends.values()) - sum(first.values())
        share = min((self._window or 0) / max(held, 1), 1)
        return {n: end - round((end - first[n]) * share) for n, end in ends.items()}


class _TopicReader:
    """One consumer's place in each partition of a topic."""

    def __init__(self, consumer: Any, cursor: Cursor) -> None:
        self.cursor = cursor
        self._consumer = consumer
        self._partitions = {n: TopicPartition(cursor.source, n) for n in cursor.offsets}
        self._time_reached: dict[int, float] = {}
        self._last_heard: dict[int, float] = {}
        consumer.assign(list(self._partitions.values()))
        self._seek()
        self.probe()

    def probe(self) -> None:
        asked_at = time.time()
        self._ends = _numbered(
            self._consumer.end_offsets(list(self._partitions.values()), _PROBE_TIMEOUT_MS)
        )
        self._probed_at = asked_at

    def poll(self) -> Batch:
        fetched = list(self._consumer.poll(timeout_ms=_POLL_MS).items())
        most = self._consumer.config["max_poll_records"]
        if 0 < (room := most - sum(len(items) for _, items in fetched)) < most:
            # Those were fetched just after the last poll, so more may be waiting.
            fetched += self._consumer.poll(_SECOND_POLL_MS, room).items()
        now, offsets, records = time.time(), dict(self.cursor.offsets), []
        for partition, items in fetched:
            if own := all_received(items, now):
                records += own
                offsets[partition.partition] = own[-1].offset + 1
                self._time_reached[partition.partition] = own[-1].time
                self._last_heard[partition.partition] = time.monotonic()
        for number in self._behind(offsets):
            # The consumer silently skips transaction markers and aborted records.
            position = self._consumer.position(self._partitions[number], timeout_ms=0)
            offsets[number] = max(offsets[number], position or 0)
        self.cursor = self.cursor.model_copy(update={"offsets": offsets})
        records.sort(key=attrgetter("time"))
        return self.batch(records)

    def recover(self, divergent: dict[Any, Any]) -> Batch:
        """Move to offsets that exist, after retention or a truncated log has removed ours."""
        cursor, skipped = self.cursor, 0
        partitions = list(self._partitions.values())
        first = _numbered(self._consumer.beginning_offsets(partitions, _PROBE_TIMEOUT_MS))
        self.probe()
        offsets, rewound = dict(cursor.offsets), False
        for number, offset in cursor.offsets.items():
            fork = divergent.get(self._partitions[number])
            if offset < first[number]:
                skipped += first[number] - offset
                offsets[number] = first[number]
            elif fork or offset > self._ends[number]:
                # Without a topic id, a log shorter than our offset is most likely a new topic.
                restart = self._ends[number] if cursor.identity else first[number]
                offsets[number], rewound = fork.offset if fork else restart, True
        update: dict[str, Any] = {"offsets": offsets}
        if skipped:
            log.error("records expired unread", extra={"topic": cursor.source, "offsets": skipped})
        if rewound:
            log.error("the broker lost records that were read", extra={"topic": cursor.source})
            update |= {"epoch": cursor.epoch + 1, "history_until": {}}
        self.cursor = cursor.model_copy(update=update)
        self._seek()
        return self.batch([], skipped)

    def batch(self, records: list[Received], skipped: int = 0) -> Batch:
        offsets = self.cursor.offsets
        lag = sum(self._ends[number] - offsets[number] for number in self._behind(offsets))
        return Batch(records, self.cursor, self._watermark(), lag, skipped)

    def _watermark(self) -> float | None:
        quiet_since = time.monotonic() - _IDLE_SECONDS
        busy = {number for number, heard in self._last_heard.items() if heard > quiet_since}
        busy.update(self._behind(self.cursor.offsets))
        if not busy <= self._time_reached.keys():
            return None
        return min((self._time_reached[number] for number in busy), default=self._probed_at)

    def _behind(self, offsets: dict[int, int]) -> Iterable[int]:
        return [number for number, offset in offsets.items() if offset < self._ends[number]]

    def _seek(self) -> None:
        for number, offset in self.cursor.offsets.items():
            self._consumer.seek(self._partitions[number], offset)


def _numbered(by_partition: dict[Any, Any]) -> dict[int, Any]:
    return {partition.partition: value for partition, value in by_partition.items()}


def all_received(records: Sequence[Any], now: float) -> list[Received]:
    values = [record.value for record in records]
    stamps = np.array([record.timestamp or 0 for record in records])
    return from_columns(
        Received,
        values,
        [len(value) if value else 0 for value in values],
        np.where(stamps >= _EARLIEST_TIMESTAMP_MS, (stamps / 1000).clip(max=now), now).tolist(),
        *(map(attrgetter(name), records) for name in ("offset", "partition", "key")),
    )
