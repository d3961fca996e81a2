"""Reads topics from the offsets in our own state. The consumer group only mirrors them."""

import logging
import time
from collections.abc import Generator, Iterable
from contextlib import closing
from datetime import timedelta
from operator import attrgetter
from typing import Any

from kafka import KafkaConsumer, TopicPartition, errors

from scalstream.config.topic_names import SEVERAL, selection_of, source_name
from scalstream.store.rows import Cursor, Partition
from scalstream.transport.kafka.cluster import Cluster, TopicMetadata
from scalstream.transport.kafka.connecting import connect
from scalstream.transport.kafka.group import OffsetMirror
from scalstream.transport.kafka.receiving import RecordReceiver
from scalstream.transport.ports import Batch, Received

log = logging.getLogger(__name__)

_POLL_MS = 500
_SECOND_POLL_MS = 25
_PROBE_SECONDS = 2
_PROBE_TIMEOUT_MS = 5000
_IDLE_SECONDS = 10


class KafkaSource:
    """A `Source` over one topic, or over several names and patterns."""

    def __init__(
        self,
        cluster: Cluster,
        topics: str | tuple[str, ...],
        start: str,
        window: int | timedelta | None = None,
        receiver: RecordReceiver | None = None,
    ) -> None:
        self._wanted = (topics,) if isinstance(topics, str) else topics
        self.name = source_name(self._wanted)
        self._cluster, self._start, self._window = cluster, start, window
        self._receiver = receiver or RecordReceiver()
        self._acknowledged: Cursor | None = None
        self._group = OffsetMirror(cluster)

    def acknowledge(self, cursor: Cursor) -> None:
        self._acknowledged = cursor

    def read(self, cursor: Cursor | None) -> Generator[Batch, None, None]:
        self._receiver.check()
        with self._cluster.explained(), self._cluster.admin() as admin, closing(self._group):
            while True:
                # A new consumer whenever a topic changes: it must forget what it has fetched.
                topics = self._cluster.find(admin, self._wanted)
                with closing(connect(KafkaConsumer, self._cluster.options.consumer)) as consumer:
                    cursor = self._resume(consumer, topics, cursor)
                    reader = _TopicReader(consumer, cursor, self._receiver)
                    try:
                        yield from self._follow(admin, topics, reader)
                    except GeneratorExit:
                        self._group.show(self._acknowledged, reader.cursor)
                        raise
                    cursor = reader.cursor

    def _follow(
        self, admin: Any, topics: dict[str, TopicMetadata], reader: "_TopicReader"
    ) -> Generator[Batch, None, None]:
        """Ends when a topic has come, gone, gained partitions or been made again."""
        # The starting point is stored even if nothing arrives, or "latest" would move on restart.
        yield reader.batch([])
        probed = time.monotonic()
        while True:
            try:
                batch = reader.poll()
            except (errors.OffsetOutOfRangeError, errors.LogTruncationError) as error:
                if self._cluster.find(admin, self._wanted) != topics:
                    return
                batch = reader.recover(getattr(error, "divergent_offsets", {}))
            yield batch
            if time.monotonic() - probed >= _PROBE_SECONDS:
                # With the broker down, a poll looks like a quiet topic. These calls raise.
                if self._cluster.find(admin, self._wanted) != topics:
                    return
                reader.probe()
                self._group.show(self._acknowledged, reader.cursor)
                probed = time.monotonic()

    def _resume(
        self, consumer: Any, topics: dict[str, TopicMetadata], cursor: Cursor | None
    ) -> Cursor:
        partitions = [TopicPartition(name, n) for name in topics for n in topics[name].partitions]
        first = consumer.beginning_offsets(partitions, _PROBE_TIMEOUT_MS)
        known = cursor.former | cursor.by_topic if cursor else {}
        selection, ends, starts = selection_of(self._wanted), {}, first
        # A topic that comes to match while the setting stays the same is new, as is all in it.
        unread = [each for each in partitions if each.topic not in known]
        if unread and not (cursor and cursor.identity == selection):
            ends = consumer.end_offsets(unread, _PROBE_TIMEOUT_MS)
            starts = first | self._first_start(consumer, first, ends)
        history, resumed = ends if self._start == "history" else {}, {}
        for name, topic in topics.items():
            own = known.get(name) or Cursor(source=name, history_until=_of(name, history))
            if own.identity not in ("", topic.id) or not own.offsets.keys() <= topic.partitions:
                log.warning("the topic was made again", extra={"topic": name})
                own = Cursor(source=name, epoch=own.epoch + 1)
            offsets = _of(name, starts) | own.offsets
            resumed[name] = own.model_copy(update={"identity": topic.id, "offsets": offsets})
        if self.name != SEVERAL:
            return resumed[self.name]
        if not cursor or cursor.topics.keys() != resumed.keys():
            log.info("reading topics", extra={"topics": list(resumed)})
        former = {name: own for name, own in known.items() if name not in resumed}
        relay = cursor.relay if cursor else None
        return Cursor(
            source=SEVERAL, identity=selection, topics=resumed, former=former, relay=relay
        )

    def _first_start(
        self, consumer: Any, first: dict[Partition, int], ends: dict[Partition, int]
    ) -> dict[Partition, int]:
        if self._start != "history":
            return ends if self._start == "latest" else first
        if isinstance(self._window, timedelta):
            since = max(time.time() - self._window.total_seconds(), 0) * 1000
            found = consumer.offsets_for_times(dict.fromkeys(ends, since), _PROBE_TIMEOUT_MS)
            return {p: min(found[p].offset, end) if found[p] else end for p, end in ends.items()}
        held = sum(end - first[each] for each, end in ends.items())
        share = min((self._window or 0) / max(held, 1), 1)
        return {each: end - round((end - first[each]) * share) for each, end in ends.items()}


class _TopicReader:
    """One consumer's place in each partition of its topics."""

    def __init__(self, consumer: Any, cursor: Cursor, receiver: RecordReceiver) -> None:
        self.cursor = cursor
        self._consumer, self._receiver = consumer, receiver
        self._partitions = list(map(TopicPartition._make, cursor.by_partition))
        self._time_reached: dict[Partition, float] = {}
        self._last_heard: dict[Partition, float] = {}
        consumer.assign(self._partitions)
        self._seek()
        self.probe()

    def probe(self) -> None:
        asked_at = time.time()
        self._ends = self._consumer.end_offsets(self._partitions, _PROBE_TIMEOUT_MS)
        self._probed_at = asked_at

    def poll(self) -> Batch:
        fetched = list(self._consumer.poll(timeout_ms=_POLL_MS).items())
        most = self._consumer.config["max_poll_records"]
        if 0 < (room := most - sum(len(items) for _, items in fetched)) < most:
            # Those were fetched just after the last poll, so more may be waiting.
            fetched += self._consumer.poll(_SECOND_POLL_MS, room).items()
        now, offsets, records = time.time(), self.cursor.by_partition, []
        for partition, items in fetched:
            if own := self._receiver.receive(items, now):
                records += own
                offsets[partition] = own[-1].offset + 1
                self._time_reached[partition] = own[-1].time
                self._last_heard[partition] = time.monotonic()
        for partition in self._behind(offsets):
            # The consumer silently skips transaction markers and aborted records.
            position = self._consumer.position(partition, timeout_ms=0)
            offsets[partition] = max(offsets[partition], position or 0)
        self.cursor = self.cursor.moved(offsets)
        records.sort(key=attrgetter("time"))
        return self.batch(records)

    def recover(self, divergent: dict[Any, Any]) -> Batch:
        """Move to offsets that exist, after retention or a truncated log has removed ours."""
        first = self._consumer.beginning_offsets(self._partitions, _PROBE_TIMEOUT_MS)
        self.probe()
        expired, rewound, skipped = {}, {}, 0
        for partition, offset in self.cursor.by_partition.items():
            topic, fork = partition[0], divergent.get(partition)
            if (lost := first[partition] - offset) > 0:
                log.error("records expired unread", extra={"topic": topic, "offsets": lost})
                expired[partition], skipped = first[partition], skipped + lost
            elif fork or offset > self._ends[partition]:
                log.error("the broker lost records that were read", extra={"topic": topic})
                # Without a topic id, a log shorter than our offset is most likely a new topic.
                restart = self._ends if self.cursor.by_topic[topic].identity else first
                rewound[partition] = fork.offset if fork else restart[partition]
        self.cursor = self.cursor.moved(expired).moved(rewound, new_epoch=True)
        self._seek()
        return self.batch([], skipped)

    def batch(self, records: list[Received], skipped: int = 0) -> Batch:
        offsets = self.cursor.by_partition
        behind = self._behind(offsets)
        lag = sum(self._ends[partition] - offsets[partition] for partition in behind)
        return Batch(records, self.cursor, self._watermark(behind), lag, skipped)

    def _watermark(self, behind: Iterable[Partition]) -> float | None:
        quiet_since = time.monotonic() - _IDLE_SECONDS
        busy = {partition for partition, heard in self._last_heard.items() if heard > quiet_since}
        busy.update(behind)
        if not busy <= self._time_reached.keys():
            return None
        return min((self._time_reached[partition] for partition in busy), default=self._probed_at)

    def _behind(self, offsets: dict[Partition, int]) -> list[Partition]:
        return [each for each in self._partitions if offsets[each] < self._ends[each]]

    def _seek(self) -> None:
        for partition, offset in self.cursor.by_partition.items():
            self._consumer.seek(TopicPartition(*partition), offset)


def _of(topic: str, offsets: dict[Partition, int]) -> dict[int, int]:
    return {number: offset for (name, number), offset in sorted(offsets.items()) if name == topic}
