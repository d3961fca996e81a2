"""kafka-python's records as ours. Those that name a schema in the registry become JSON here.

That happens on the thread that reads, which may wait for the network. So nothing that follows
needs the registry, and a record is never taken while the registry cannot say what it is.
"""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from scalstream.config.daemon import Documents, Kafka
from scalstream.text.document import from_columns
from scalstream.transport.decoding.parsing import UnusableRecordError
from scalstream.transport.ports import MOST_RECORD_BYTES, Received

# Earlier timestamps are placeholders, or seconds that were sent as milliseconds.
_EARLIEST_TIMESTAMP_MS = 365 * 86_400_000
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

    def receive(self, records: Sequence[Any], now: float) -> list[Received]:
        """Raises UnavailableError if a schema cannot be had."""
        values = [record.value for record in records]
        stamps = np.array([record.timestamp or 0 for record in records])
        received = from_columns(
            Received,
            values,
            [len(value) if value else 0 for value in values],
            np.where(stamps >= _EARLIEST_TIMESTAMP_MS, (stamps / 1000).clip(max=now), now).tolist(),
            *(map(attrgetter(name), records) for name in ("offset", "partition", "key", "topic")),
            [None] * len(records),
        )
        if self.registry is None:
            return received
        with_key = {topic: self._needs_key(topic) for topic in {each.topic for each in records}}
        return [
            self._unframed(
                _with_frames(own, dict(given.headers)) if given.headers else own,
                with_key[own.topic],
            )
            for own, given in zip(received, records, strict=True)
        ]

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


def _with_frames(record: Received, headers: dict[str, bytes | None]) -> Received:
    def framed(payload: bytes | None, header: str) -> bytes | None:
        return None if payload is None else (headers.get(header) or b"") + payload

    return record._replace(
        value=framed(record.value, _VALUE_FRAME), key=framed(record.key, _KEY_FRAME)
    )
