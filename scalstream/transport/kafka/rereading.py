"""Reads the records before given offsets, apart from any cursor or consumer group."""

import time
from collections.abc import Iterator, Mapping
from typing import Any

from kafka import TopicPartition, errors

from scalstream.store.rows import Partition

_SILENT_SECONDS = 15


def records_before(
    consumer: Any, ends: Mapping[Partition, int], most: int, since: Mapping[Partition, int] = {}
) -> Iterator[list[Any]]:
    """Lists of kafka-python's records, each from one partition: about `most` in all.

    A partition that holds less than its share leaves the rest to the others.
    """
    partitions = list(map(TopicPartition._make, ends))
    first = consumer.beginning_offsets(partitions, 1000 * _SILENT_SECONDS) if partitions else {}
    held = {each: ends[each] - max(first[each], since.get(each, 0)) for each in partitions}
    waiting = sorted((each for each in partitions if held[each] > 0), key=held.__getitem__)
    consumer.assign(waiting)
    for place, partition in enumerate(waiting):
        share = min(held[partition], max(most // (len(waiting) - place), 1))
        consumer.seek(partition, ends[partition] - share)
        most -= share
    heard = time.monotonic()
    while waiting:
        for partition, fetched in consumer.poll(timeout_ms=200).items():
            yield [record for record in fetched if record.offset < ends[partition]]
            heard = time.monotonic()
        done = {each for each in waiting if (consumer.position(each, 0) or 0) >= ends[each]}
        consumer.pause(*done)
        waiting = [each for each in waiting if each not in done]
        if waiting and time.monotonic() - heard > _SILENT_SECONDS:
            raise errors.KafkaTimeoutError(f"reading {waiting[0].topic}")
