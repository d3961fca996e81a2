"""Writes messages to their topics, and counts one as sent only when the broker says so."""

import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from kafka import errors

from scalstream.store.rows import Outgoing
from scalstream.transport.kafka.cluster import Cluster
from scalstream.transport.kafka.connecting import connect, is_throttled
from scalstream.transport.kafka.internals.producer import Producer
from scalstream.transport.ports import ThrottledError, UnavailableError

log = logging.getLogger(__name__)

_THROTTLED_SECONDS = 0.2


class KafkaSink:
    """A `Sink` that owns one producer."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._topics = cluster.config.topics.by_purpose()
        self._producer: Producer | None = None
        self._confirmed: set[int] = set()
        """The numbers of messages that the broker has confirmed, which a retry leaves out."""

    def send(self, messages: Sequence[Outgoing]) -> None:
        try:
            with self._cluster.explained():
                if self._producer is None:
                    with self._cluster.admin():
                        self._producer = connect(Producer, self._cluster.options.producer)
                wanted = [item for item in messages if item.output in self._topics]
                self._send([item for item in wanted if item.number not in self._confirmed])
        except ThrottledError:
            # A new connection would get past the broker's delay, and earn a longer one.
            log.warning("a broker's quota slows our writing")
            while self._producer and is_throttled(self._producer):
                time.sleep(_THROTTLED_SECONDS)
            self.close()
            raise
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
        producer, by_topic = self._producer, defaultdict(list)
        assert producer
        for item in messages:
            by_topic[self._topics[item.output]].append(item)
        sent = [
            (
                topic,
                own,
                producer.send_all(topic, [m.key.encode() for m in own], [m.body for m in own]),
            )
            for topic, own in by_topic.items()
        ]
        deadline = time.monotonic() + 2 * producer.config["delivery_timeout_ms"] / 1000
        problem, confirmed = None, list[Outgoing]()
        for topic, own, batches in sent:
            failed = {
                at: error for batch in batches for at, error in batch.failures(deadline).items()
            }
            if failed:
                problem = problem or f"cannot write to {topic}: {failed[min(failed)]}"
                own = [item for at, item in enumerate(own) if at not in failed]
            confirmed += own
        if problem:
            self._confirmed.update(item.number for item in confirmed)
            raise (ThrottledError if is_throttled(producer) else UnavailableError)(problem)
