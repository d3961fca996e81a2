"""Writes messages to their topics, and counts one as sent only when the broker says so."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from kafka import KafkaProducer, errors

from scalstream.store.rows import Outgoing
from scalstream.transport.kafka.cluster import Cluster
from scalstream.transport.kafka.connecting import connect
from scalstream.transport.ports import UnavailableError


class KafkaSink:
    """A `Sink` that owns one producer."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._topics = cluster.config.topics.by_purpose()
        self._producer: Any = None
        self._confirmed: set[int] = set()
        """The numbers of messages that the broker has confirmed, which a retry leaves out."""

    def send(self, messages: Sequence[Outgoing]) -> None:
        try:
            with self._cluster.explained():
                if self._producer is None:
                    with self._cluster.admin():
                        self._producer = connect(KafkaProducer, self._cluster.options.producer)
                wanted = [item for item in messages if item.output in self._topics]
                self._send([item for item in wanted if item.number not in self._confirmed])
        except UnavailableError:
            # An idempotent producer can be left unusable, and a topic may need creating again.
            self.close()
            raise
        self._confirmed.clear()

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer is not None:
            with suppress(errors.KafkaError):
                producer.close(timeout=0)

    def _send(self, messages: Sequence[Outgoing]) -> None:
        futures = [
            self._producer.send(self._topics[item.output], item.body, key=item.key.encode())
            for item in messages
        ]
        # `flush` returns normally when records have failed, so each future is asked.
        timeout = 2 * self._cluster.options.producer["delivery_timeout_ms"] / 1000
        with suppress(errors.KafkaTimeoutError):
            self._producer.flush(timeout)
        problem = None
        for message, future in zip(messages, futures, strict=True):
            if future.succeeded():
                self._confirmed.add(message.number)
            else:
                cause = future.exception or "no answer"
                problem = problem or f"cannot write to {self._topics[message.output]}: {cause}"
        if problem:
            raise UnavailableError(problem)
