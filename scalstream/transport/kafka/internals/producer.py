"""kafka-python's producer, given whole batches. Its `send` costs 30 µs a message."""

import time
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from kafka import KafkaProducer, TopicPartition, errors
from kafka.producer.future import FutureRecordMetadata
from kafka.producer.producer_batch import ProducerBatch
from kafka.record.memory_records import MemoryRecordsBuilder

from scalstream.transport.kafka.wire.record_writing import joined, key_hashes, write_batches

_HEADER_BYTES = 61


class SentBatch(ProducerBatch):  # type: ignore[misc]
    """Some messages on their way to one partition. `places` are theirs among those given."""

    def __init__(self, partition: Any, builder: Any, places: list[int]) -> None:
        super().__init__(partition, builder)
        self.places = places
        del self._record_futures

    @cached_property
    def _record_futures(self) -> list[Any]:
        """Made only if kafka-python splits the batch, because the broker finds it too large."""
        future = self.produce_future
        return [FutureRecordMetadata(future, at, 0, 0, 0, 0, 0) for at in range(len(self.places))]

    def try_append(self, *arguments: Any, **options: Any) -> None:
        """It is full."""

    def failures(self, deadline: float) -> dict[int, Exception]:
        """By place. It waits for the broker's answer, up to this `time.monotonic()`."""
        self.produce_future.wait(max(deadline - time.monotonic(), 0))
        if self.produce_future.is_done and self.produce_future.value[2] is None:
            return {}
        failed = {}
        for place, future in zip(self.places, self._record_futures, strict=True):
            try:
                future.get(max(deadline - time.monotonic(), 0))
            except errors.KafkaError as error:
                failed[place] = error
        return failed


class Producer(KafkaProducer):  # type: ignore[misc]
    """It keeps its retries, its idempotence, its transactions and its compression."""

    def send_all(
        self, topic: str, keys: Sequence[bytes], values: Sequence[bytes]
    ) -> list[SentBatch]:
        """Each goes to the partition of its key, as with `send`."""
        if not keys:
            return []
        packed = joined(keys)
        partitions = key_hashes(*packed) % len(self.partitions_for(topic))
        order = np.argsort(partitions, kind="stable")
        most = min(self.config["batch_size"], self.config["max_request_size"]) - _HEADER_BYTES
        data, ends = write_batches(*packed, *joined(values), partitions, order, most)
        batches, first, start = [], 0, 0
        for last, end in ends.tolist():
            partition = TopicPartition(topic, int(partitions[order[first]]))
            builder = self._builder(data[start:end].data, last - first)
            batches.append(SentBatch(partition, builder, order[first:last].tolist()))
            self._enqueue(batches[-1])
            first, start = last, end
        self._sender.wakeup()
        return batches

    def _builder(self, records: memoryview, count: int) -> Any:
        # With a size of 0 it counts as full, and so does not linger.
        builder = MemoryRecordsBuilder(2, self.config["compression_attrs"], 0, offset=count)
        inner = builder._builder
        inner._buffer += records
        inner._num_records, inner._last_offset = count, count - 1
        inner._first_timestamp = inner._max_timestamp = int(time.time() * 1000)
        return builder

    def _enqueue(self, batch: SentBatch) -> None:
        partition, accumulator = batch.topic_partition, self._accumulator
        if self.config["transactional_id"]:
            self._transaction_manager.maybe_add_partition_to_transaction(partition)
        with accumulator._tp_lock(partition):
            accumulator._batches[partition].append(batch)
            accumulator._incomplete.add(batch)
