"""Reads topics from the offsets in our own state. The consumer group only mirrors them."""

import logging
import math
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from datetime import timedelta
from functools import partial
from typing import Any

from kafka import TopicPartition, errors

from scalstream.config.topic_names import SEVERAL, selection_of, source_name
from scalstream.store.rows import Cursor, Partition
from scalstream.transport.kafka.cluster import Cluster, are_still
from scalstream.transport.kafka.connecting import connect, is_throttled
from scalstream.transport.kafka.group import OffsetMirror
from scalstream.transport.kafka.internals.consumer import Consumer, misplaced
from scalstream.transport.kafka.patience import patiently
from scalstream.transport.kafka.probe import Probe, TopicsSnapshot
from scalstream.transport.kafka.progress import ReadingProgress, Stalls
from scalstream.transport.kafka.receiving import RecordReceiver, last_times
from scalstream.transport.kafka.wire.batches import Run
from scalstream.transport.ports import Batch

log = logging.getLogger(__name__)

_POLL_MS = 500
_SECOND_POLL_MS = 25
_SEARCH_MS = 5000
_THROTTLING_SECONDS = 600
"""It is logged again after so long without any."""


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

    def acknowledge(self, cursor: Cursor) -> None:
        self._acknowledged = cursor

    def read(self, cursor: Cursor | None) -> Generator[Batch, None, None]:
        self._receiver.check()
        cluster = self._cluster
        options = cluster.options.consumer | {"with_headers": self._receiver.needs_headers}
        with (
            cluster.explained(),
            Probe(cluster, self._wanted, str(options["isolation_level"])) as probe,
            OffsetMirror(cluster, lambda: self._acknowledged) as group,
        ):
            while True:
                # A new consumer whenever a topic changes: it must forget what it has fetched.
                with closing(connect(Consumer, options)) as consumer:
                    snapshot = probe.latest
                    cursor = self._resume(consumer, snapshot, cursor)
                    reader = _TopicReader(consumer, cursor, self._receiver, probe, snapshot)
                    for batch in reader.follow():
                        cursor = group.current = batch.cursor
                        yield batch

    def _resume(
        self, consumer: Consumer, snapshot: TopicsSnapshot, cursor: Cursor | None
    ) -> Cursor:
        topics, known = snapshot.topics, cursor.former | cursor.by_topic if cursor else {}
        for name in [name for name, own in known.items() if name in topics]:
            if topics[name].replaces(known[name].identity):
                log.warning("the topic was made again", extra={"topic": name})
                known[name] = Cursor(source=name, epoch=known[name].epoch + 1)
        listed = [TopicPartition(name, n) for name in topics for n in topics[name].partitions]
        selection, unread = selection_of(self._wanted), [p for p in listed if p.topic not in known]
        # A topic that comes to match while the setting stays the same is new, as is all in it.
        unread = [] if cursor and cursor.identity == selection else unread
        # An added partition that has no leader waits for one.
        added = [
            each
            for each in listed
            if each in unread
            or (each in snapshot.ends and each.partition not in _offsets_in(known, each.topic))
        ]
        starts, ends = consumer.first_offsets(added), consumer.last_offsets(unread)
        starts |= self._first_start(consumer, starts, ends)
        history, resumed = ends if self._start == "history" else {}, {}
        for name, topic in topics.items():
            own = known.get(name) or Cursor(source=name, history_until=_of(name, history))
            offsets, identity = _of(name, starts) | own.offsets, topic.id or own.identity
            resumed[name] = own.model_copy(update={"identity": identity, "offsets": offsets})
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
        self, consumer: Consumer, first: dict[Partition, int], ends: dict[Partition, int]
    ) -> dict[Partition, int]:
        if self._start != "history" or not ends:
            return ends if self._start == "latest" else first
        if isinstance(self._window, timedelta):
            since = max(time.time() - self._window.total_seconds(), 0) * 1000
            ask = partial(consumer.offsets_for_times, dict.fromkeys(ends, since), _SEARCH_MS)
            found = patiently(consumer, ask)
            return {p: min(found[p].offset, end) if found[p] else end for p, end in ends.items()}
        held = sum(end - first[each] for each, end in ends.items())
        share = min((self._window or 0) / max(held, 1), 1)
        return {each: end - round((end - first[each]) * share) for each, end in ends.items()}


class _TopicReader:
    """One consumer's place in each partition of its topics."""

    def __init__(
        self,
        consumer: Consumer,
        cursor: Cursor,
        receiver: RecordReceiver,
        probe: Probe,
        snapshot: TopicsSnapshot,
    ) -> None:
        self._consumer, self._receiver, self._probe = consumer, receiver, probe
        self._cursor, self._offsets = cursor, cursor.by_partition
        self._ends = dict(self._offsets)
        self._progress, self._stalls = ReadingProgress(), Stalls()
        self._throttled_at = -math.inf
        self._look_at(snapshot)
        consumer.assign(list(map(TopicPartition._make, self._offsets)))
        self._seek()

    def follow(self) -> Iterator[Batch]:
        """Ends when a topic has come, gone, gained partitions or been made again."""
        # The starting point is stored even if nothing arrives, or "latest" would move on restart.
        yield self._batch([])
        while self._adopt(self._probe.latest):
            try:
                runs = self._take()
            except (errors.OffsetOutOfRangeError, errors.LogTruncationError) as error:
                if not self._adopt(self._probe.refresh()):
                    return
                yield self._batch([], self._recover(misplaced(error)))
            else:
                yield self._batch(runs)

    def _adopt(self, snapshot: TopicsSnapshot) -> bool:
        """False if the topics need another reader."""
        if snapshot is self._snapshot:
            return True
        self._look_at(snapshot)
        return (
            snapshot.topics.keys() == self._cursor.by_topic.keys()
            and are_still(self._cursor, snapshot.topics)
            and snapshot.ends.keys() <= self._offsets.keys()
        )

    def _look_at(self, snapshot: TopicsSnapshot) -> None:
        self._snapshot, self._unreachable = snapshot, snapshot.unreachable(self._cursor)
        self._ends |= snapshot.ends

    def _take(self) -> list[Run]:
        if not (runs := self._consumer.take(0)):
            self._note_throttling()
            return self._consumer.take(_POLL_MS)
        room = self._consumer.config["max_poll_records"] - sum(len(run.records) for run in runs)
        if room <= 0 or any(run.damaged for run in runs):
            return runs
        # Those were fetched a while ago, so more may have come.
        return runs + self._consumer.take(_SECOND_POLL_MS, room)

    def _note_throttling(self) -> None:
        if is_throttled(self._consumer):
            if time.monotonic() - self._throttled_at > _THROTTLING_SECONDS:
                log.warning("a broker's quota slows our reading")
            self._throttled_at = time.monotonic()

    def _recover(self, forks: dict[Any, int | None]) -> int:
        """Move to offsets that exist, after retention or a truncated log has removed ours.

        Returns how many have expired unread.
        """
        first = self._consumer.first_offsets(list(forks))
        self._ends |= self._consumer.last_offsets(list(forks))
        expired, rewound, skipped = {}, {}, 0
        for partition, fork in forks.items():
            topic, offset = partition.topic, self._offsets[partition]
            if (lost := first[partition] - offset) > 0:
                log.error("records expired unread", extra={"topic": topic, "offsets": lost})
                expired[partition], skipped = first[partition], skipped + lost
            elif offset > (self._ends[partition] if fork is None else fork):
                log.error("the broker lost records that were read", extra={"topic": topic})
                # Without a topic id, a log shorter than our offset is most likely a new topic.
                restart = self._ends if self._cursor.by_topic[topic].identity else first
                rewound[partition] = restart[partition] if fork is None else fork
        self._cursor = self._cursor.moved(expired).moved(rewound, new_epoch=True)
        self._offsets = self._cursor.by_partition
        self._seek()
        return skipped

    def _batch(self, runs: list[Run], skipped: int = 0) -> Batch:
        now = time.time()
        records, damaged = self._receiver.receive(runs, now)
        if reached := {run.partition: run.end for run in runs}:
            self._cursor, self._offsets = self._cursor.moved(reached), self._offsets | reached
        for partition, latest in last_times(runs, records).items():
            self._progress.note(partition, latest)
        for partition, end in self._consumer.fetched_ends().items():
            self._ends[partition] = max(self._ends[partition], end)
            self._unreachable.discard(partition)
        lag, watermark = self._progress.measure(
            self._offsets, self._ends, self._unreachable, self._snapshot.time
        )
        problem = self._probe.problem(self._unreachable)
        has_room = len(records) < self._consumer.config["max_poll_records"]
        if has_room and not problem and time.monotonic() - self._throttled_at > _THROTTLING_SECONDS:
            problem = self._stalls.problem(self._offsets, self._ends)
        return Batch(records.by_time(), self._cursor, watermark, lag, skipped, problem, damaged)

    def _seek(self) -> None:
        self._consumer.fetched_ends()  # they may be of a log that has been cut since
        for partition, offset in self._offsets.items():
            self._consumer.seek(TopicPartition(*partition), offset)


def _offsets_in(cursors: dict[str, Cursor], topic: str) -> dict[int, int]:
    return cursors[topic].offsets if topic in cursors else {}


def _of(topic: str, offsets: dict[Partition, int]) -> dict[int, int]:
    return {number: offset for (name, number), offset in sorted(offsets.items()) if name == topic}
