"""kafka-python's consumer, reading batches with `wire/`. It has no public way to get at a batch."""

from collections.abc import Iterator, Sequence
from typing import Any

from kafka import KafkaConsumer, errors
from kafka.consumer.fetcher import Fetcher

from scalstream.store.rows import Partition
from scalstream.transport.kafka.patience import patiently
from scalstream.transport.kafka.wire.batches import Fetched, Run

_MOST_BYTES_AT_ONCE = 32 << 20
_OFFSETS_TIMEOUT_MS = 2500


class Consumer(KafkaConsumer):  # type: ignore[misc]
    """Call `take` where you would `poll`."""

    def __init__(self, with_headers: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self._fetcher = _Fetcher(
            self._client, self._subscription, metrics=self._metrics, **self.config
        )
        self._fetcher.with_headers = with_headers

    def take(self, timeout_ms: float, most: int | None = None) -> list[Run]:
        """In order within each partition."""
        self._fetcher.unpacked = 0
        return [run for runs in self.poll(timeout_ms, most).values() for run in runs]

    def fetched_ends(self) -> dict[Partition, int]:
        """Where the partitions end that were fetched since the last call.

        `highwater` would count the records of open transactions.
        """
        ends, self._fetcher.ends = self._fetcher.ends, {}
        return ends

    def first_offsets(self, partitions: Sequence[Any]) -> dict[Partition, int]:
        return self._offsets(self.beginning_offsets, partitions)

    def last_offsets(self, partitions: Sequence[Any]) -> dict[Partition, int]:
        """The ones after the last records."""
        return self._offsets(self.end_offsets, partitions)

    def ask_to_rejoin(self) -> None:
        self._coordinator.request_rejoin()

    def _offsets(self, ask: Any, partitions: Sequence[Any]) -> dict[Partition, int]:
        def once() -> dict[Partition, int]:
            try:
                return dict(ask(partitions, _OFFSETS_TIMEOUT_MS))
            except KeyError as error:  # how kafka-python tells of a partition without a leader
                topic, number = error.args[0]
                raise errors.LeaderNotAvailableError(f"partition {number} of {topic}") from None

        return patiently(self, once)


def misplaced(error: Any) -> dict[Any, int | None]:
    """The partitions whose offsets are gone, each with the one at which its log forked, if any."""
    if isinstance(error, errors.LogTruncationError):
        return {each: fork and fork.offset for each, fork in error.divergent_offsets.items()}
    return dict.fromkeys(error.args[0])


class _Fetcher(Fetcher):  # type: ignore[misc]
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.with_headers, self.unpacked = False, 0
        self.ends: dict[Partition, int] = {}
        self.doubted: dict[Partition, int] = {}
        """The offset in each partition at which damage was seen once."""

    def fetched_records(self, *arguments: Any, **options: Any) -> tuple[Any, bool]:
        # A fetch that left out a half-taken partition would wait on the quiet ones, and delay it.
        records, has_more = super().fetched_records(*arguments, **options)
        return records, has_more or bool(self._next_partition_records)

    def _append(self, drained: Any, part: "_PartitionRuns", *arguments: Any) -> int:
        """How many records it has added. kafka-python would count the runs."""
        before = part.taken
        super()._append(drained, part, *arguments)
        return part.taken - before

    def _parse_fetched_data(self, completed: Any) -> "_PartitionRuns | None":
        partition, answer = completed.topic_partition, completed.partition_data
        # kafka-python deals with errors and stale answers, and is shown no records.
        data, answer.records = answer.records or b"", b""
        if is_refused := answer.error_code == errors.CorruptRecordError.errno:
            answer.error_code = errors.NoError.errno
        if super()._parse_fetched_data(completed) is None:
            return None
        is_strict = self.config["isolation_level"] == "read_committed"
        aborted = answer.aborted_transactions if is_strict else None
        if (end := answer.last_stable_offset if is_strict else answer.high_watermark) >= 0:
            self.ends[partition] = end
        fetched = Fetched(
            partition,
            data,
            completed.fetched_offset,
            answer.high_watermark,
            [(each.first_offset, each.producer_id) for each in aborted or ()],
            self.config["check_crcs"],
            self.with_headers,
        )
        runs = fetched.runs()
        if is_refused:
            runs = iter([fetched.unreadable("the broker finds its log damaged there")])
        if data:
            self._subscriptions.move_partition_to_end(partition)  # so that each gets its turn
        position = self._subscriptions.assignment[partition].position
        return _PartitionRuns(self, partition, position, runs)


class _PartitionRuns:
    """Stands in for kafka-python's `PartitionRecords`. What it drops is fetched again."""

    def __init__(self, fetcher: _Fetcher, partition: Any, start: Any, runs: Iterator[Run]) -> None:
        self.topic_partition, self.taken = partition, 0
        self.next_fetch_offset, self.leader_epoch = start.offset, start.leader_epoch
        self._fetcher, self._runs = fetcher, runs
        self._run = self._next_run()

    def __bool__(self) -> bool:
        return self._run is not None

    def drain(self) -> None:
        self._run = None

    def take(self, most: int) -> list[Run]:
        runs, limit = [], self.taken + most
        while self._run and self.taken < limit:
            run, rest = self._run.cut(limit - self.taken)
            runs.append(run)
            self.taken += len(run.records) + len(run.damaged)
            self.next_fetch_offset = run.end
            if run.leader_epoch >= 0:
                self.leader_epoch = run.leader_epoch
            self._run = rest or self._next_run()
        return runs

    def _next_run(self) -> Run | None:
        fetcher, partition = self._fetcher, self.topic_partition
        if fetcher.unpacked > _MOST_BYTES_AT_ONCE or not (run := next(self._runs, None)):
            return None
        if run.in_doubt and fetcher.doubted.get(partition) != self.next_fetch_offset:
            fetcher.doubted[partition] = self.next_fetch_offset
            return None
        fetcher.unpacked += run.size
        return run
