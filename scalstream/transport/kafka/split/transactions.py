"""A producer whose records appear all together or not at all."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from kafka import errors

from scalstream.transport.kafka.cluster import Cluster
from scalstream.transport.kafka.connecting import connect
from scalstream.transport.kafka.internals.producer import Producer

# A dead writer's open transaction holds up every reader of its topics for this long.
_DEFAULTS = {"transaction_timeout_ms": 15_000, "retry_backoff_ms": 20}


class ProducerRecord(NamedTuple):
    """A record to send to Kafka."""

    topic: str
    key: bytes
    value: bytes | None
    partition: int | None = None
    headers: list[tuple[str, bytes]] | None = None


class Transactions:
    """A producer that fences any earlier one of its name. It raises kafka-python's errors.

    While the broker is away, `commit` may block until it is back.
    """

    def __init__(self, cluster: Cluster, name: str) -> None:
        own = {"transactional_id": f"{cluster.config.group}.{name}", "enable_idempotence": True}
        self._producer = connect(Producer, _DEFAULTS | cluster.options.producer | own)
        try:
            self._producer.init_transactions()
        except BaseException:
            self.close()
            raise

    def commit(
        self,
        records: Iterable[ProducerRecord],
        offsets: Mapping[Any, Any] | None = None,
        group: Any = None,
    ) -> bool:
        """False if the group has moved on from the generation that read these offsets."""
        producer = self._producer
        producer.begin_transaction()
        futures, by_key = [], defaultdict(list)
        for topic, key, value, partition, headers in records:
            if partition is None and value is not None and not headers:
                by_key[topic].append((key, value))
            else:
                futures.append(producer.send(topic, value, key, headers, partition))
        batches = [
            batch
            for topic, pairs in by_key.items()
            for batch in producer.send_all(topic, *zip(*pairs, strict=True))
        ]
        # `flush` returns normally when records have failed, so each future is asked.
        timeout = 2 * producer.config["delivery_timeout_ms"] / 1000
        deadline = time.monotonic() + timeout
        producer.flush(timeout)
        for future in futures:
            future.get(0)
        for batch in batches:
            for error in batch.failures(deadline).values():
                raise error
        try:
            if offsets:
                producer.send_offsets_to_transaction(offsets, group)
        except errors.CommitFailedError:
            producer.abort_transaction()
            return False
        producer.commit_transaction()
        return True

    def close(self) -> None:
        with suppress(errors.KafkaError):
            self._producer.close(timeout=0)
