"""Reads the records before given offsets, apart from any cursor or consumer group."""

import time
from collections.abc import Iterator, Mapping

from kafka import TopicPartition, errors

from scalstream.store.rows import Partition
from scalstream.transport.kafka.connecting import is_throttled
from scalstream.transport.kafka.internals.consumer import Consumer
from scalstream.transport.kafka.wire.batches import Run

_SILENT_SECONDS = 15


def records_before(
    consumer: Consumer,
    ends: Mapping[Partition, int],
    most: int,
    since: Mapping[Partition, int] = {},
) -> Iterator[Run]:
    """About `most` records in all.

    A partition that holds less than its share leaves the rest to the others.
    """
    partitions = list(map(TopicPartition._make, ends))
    first = consumer.first_offsets(partitions)
    held = {each: ends[each] - max(first[each], since.get(each, 0)) for each in partitions}
    waiting = sorted((each for each in partitions if held[each] > 0), key=held.__getitem__)
    consumer.assign(waiting)
    for place, partition in enumerate(waiting):
        share = min(held[partition], max(most // (len(waiting) - place), 1))
        consumer.seek(partition, ends[partition] - share)
        most -= share
    heard = time.monotonic()
    while waiting:
        for run in consumer.take(200):
            end, heard = ends[run.partition], time.monotonic()
            damaged = [record for record in run.damaged if record.offset < end]
            yield run._replace(records=run.records[run.records.offsets < end], damaged=damaged)
            if run.end >= end and run.partition in waiting:
                consumer.pause(run.partition)
                waiting.remove(run.partition)
        if is_throttled(consumer):
            heard = time.monotonic()
        if waiting and time.monotonic() - heard > _SILENT_SECONDS:
            raise errors.KafkaTimeoutError(f"reading {waiting[0].topic}")
