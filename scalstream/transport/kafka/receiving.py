"""Fetched records get their arrival times here, and those that name a schema become JSON.

That happens on the thread that reads, which may wait for the network. So nothing that follows
needs the registry, and a record is never taken while the registry cannot say what it is.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np

from scalstream.config.daemon import Documents, Kafka
from scalstream.store.rows import Partition
from scalstream.transport.decoding.parsing import UnusableRecordError
from scalstream.transport.kafka.wire.batches import Run
from scalstream.transport.ports import MOST_RECORD_BYTES, Columns, Received

# Earlier timestamps are placeholders, or seconds that were sent as milliseconds.
_EARLIEST_TIME = 365 * 86_400
# Newer serialisers can put the frame in a header, and not before the payload.
_VALUE_FRAME, _KEY_FRAME = "__value_schema_id", "__key_schema_id"


class RecordReceiver:
    """For one thread. `layout` says in which topics keys matter."""

    def __init__(self, kafka: Kafka | None = None, layout: Documents | None = None) -> None:
        self.layout, self.registry = layout or Documents(), None
        if kafka and kafka.registry:
            try:
                from scalstream.transport.registry.schemas import RegisteredSchemas
            except ImportError as error:
                raise ValueError(
                    f"kafka.registry needs an extra: pip install 'scalstream[registry]' ({error})"
                ) from None
            self.registry = RegisteredSchemas(kafka.registry)

    def check(self) -> None:
        """Raises UnavailableError for as long as the registry fails as it last did."""
        if self.registry:
            self.registry.ask_again()

    @property
    def needs_headers(self) -> bool:
        return self.registry is not None

    def receive(self, runs: Sequence[Run], now: float) -> tuple[Columns, list[Received]]:
        """The records, and the damaged. Raises UnavailableError if a schema cannot be had."""
        records = Columns.joined([self._plain(run) for run in runs if run.records])
        records = replace(records, times=_plausible(records.times, now))
        damaged = [record for run in runs for record in run.damaged]
        return records, [each._replace(time=float(_plausible(each.time, now))) for each in damaged]

    def _plain(self, run: Run) -> Columns:
        if self.registry is None:
            return run.records
        with_key = self._needs_key(run.partition[0])
        framed = (_with_frames(record, run.headers.get(record.offset)) for record in run.records)
        return Columns.of([self._unframed(record, with_key) for record in framed])

    def unframed(self, record: Received) -> Received:
        """For a dead letter that is tried again."""
        return self._unframed(record, self._needs_key(record.topic))

    def _needs_key(self, topic: str) -> bool:
        layout = self.layout.of_topic(topic)
        return layout.id_from_key or layout.changes

    def _unframed(self, record: Received, with_key: bool) -> Received:
        """One that cannot be read keeps its bytes, and gets a `problem`."""
        if self.registry is None or record.size > MOST_RECORD_BYTES:
            return record
        value, key, problem = record.value, record.key, None
        try:
            value = value and self.registry.plain(value, f"{record.topic}-value")
        except UnusableRecordError as error:
            problem = error.reason, str(error)
        if key and with_key:
            try:
                key = self.registry.plain(key, f"{record.topic}-key")
            except UnusableRecordError:
                key = record.key  # a binary number, for one, only looks framed
        return Received(value, len(value or b""), *record[2:5], key, record.topic, problem)


def last_times(runs: Sequence[Run], received: Columns) -> dict[Partition, float]:
    """The arrival time of each partition's last record, from what `receive` took and gave."""
    filled = [run for run in runs if run.records]
    ends = accumulate(len(run.records) for run in filled)
    return {
        run.partition: received.times.item(end - 1) for run, end in zip(filled, ends, strict=True)
    }


def _plausible(times: Any, now: float) -> Any:
    return np.where(times >= _EARLIEST_TIME, np.minimum(times, now), now)


def _with_frames(record: Received, headers: Mapping[str, bytes] | None) -> Received:
    if not headers:
        return record
    value, key = (
        None if payload is None else headers.get(name, b"") + payload
        for payload, name in ((record.value, _VALUE_FRAME), (record.key, _KEY_FRAME))
    )
    return record._replace(value=value, key=key)
