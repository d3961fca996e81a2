"""The policies topic: who may write it, writing it, and following it."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

from kafka import TopicPartition, errors

from scalstream.config.daemon import Kafka
from scalstream.transport.kafka.cluster import Cluster
from scalstream.transport.kafka.connecting import connect, is_throttled
from scalstream.transport.kafka.internals.consumer import Consumer
from scalstream.transport.kafka.patience import patiently
from scalstream.transport.kafka.split.envelope import Envelope
from scalstream.transport.kafka.split.notices import MANIFEST, Notice, NoticeEncoder
from scalstream.transport.kafka.split.transactions import ProducerRecord, Transactions
from scalstream.transport.ports import Received, UnavailableError

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 15
_FETCH = {"max_partition_fetch_bytes": 16 << 20, "isolation_level": "read_committed"}
_TAKEOVER_STEP = 10
"""Puts a new coordinator's numbers beyond any that the one before it has stored, but not sent."""
_REWRITE_SECONDS = 3600
"""How often all parts are sent again. A topic that is not compacted loses the old ones."""


class PolicyFeed:
    """The topic as it stood at its latest manifest. It raises kafka-python's errors."""

    def __init__(self, cluster: Cluster) -> None:
        self.records: dict[str, bytes] = {}
        """Replaced, never changed. Empty while there is no manifest."""
        self.installation, self.number = "", 0
        self._so_far: dict[str, bytes] = {}
        self._partition = TopicPartition(cluster.config.topics.policies, 0)
        options = cluster.options.consumer | _FETCH | {"with_headers": True}
        self._consumer: Consumer = connect(Consumer, options)
        try:
            self._consumer.assign([self._partition])
            self._reached = self._consumer.first_offsets([self._partition])[self._partition]
            self._consumer.seek(self._partition, self._reached)
            self.catch_up()
        except BaseException:
            self.close()
            raise

    def catch_up(self) -> None:
        """Read all that had been published when it was called."""
        end = self._consumer.last_offsets([self._partition])[self._partition]
        heard = time.monotonic()
        while (before := self._reached) < end:
            self.refresh(0.1)
            if self._reached > before or is_throttled(self._consumer):
                heard = time.monotonic()
            elif time.monotonic() - heard > _TIMEOUT_SECONDS:
                raise errors.KafkaTimeoutError(f"reading {self._partition.topic}")

    def refresh(self, wait: float = 0) -> None:
        while runs := self._consumer.take(1000 * wait):
            for run in runs:
                for record in run.damaged:
                    details = {"offset": record.offset, "problem": record.problem}
                    log.warning("passed over a part of a policy", extra=details)
                for record in run.records:
                    self._apply(record, run.headers.get(record.offset, {}))
                self._reached = run.end
            wait = 0

    def close(self) -> None:
        self._consumer.close()

    def _apply(self, record: Received, headers: Mapping[str, bytes]) -> None:
        key = (record.key or b"").decode(errors="replace")
        if record.value is None:
            self._so_far.pop(key, None)
        elif key != MANIFEST:
            self._so_far[key] = record.value
        elif (number := headers.get("number", b"")).isdigit():
            # These two headers stay the same in every format.
            self.installation = headers.get("installation", b"").decode(errors="replace")
            self.number, self.records = int(number), self._so_far | {MANIFEST: record.value}


class CoordinatorCluster(Cluster):
    """A `Cluster` that checks, before its first use, that this state file may coordinate.

    `number` is that of the state's last policy, or None after a restore.
    """

    def __init__(self, config: Kafka, envelope: Envelope, number: int | None) -> None:
        # A group of its own, since only members can commit offsets to the screeners' group.
        own = {"group": f"{config.group}.coordinator", "consumer": config.consumer | _FETCH}
        super().__init__(config.model_copy(update=own), split=True)
        self.envelope, self.number, self.screeners = envelope, number, config.group
        self._checked = False

    @contextmanager
    def admin(self) -> Iterator[Any]:
        with super().admin() as admin:
            with self._creating:
                if not self._checked:
                    self.check()
            yield admin

    def check(self) -> set[str]:
        """Raises ValueError if the topic is another's. Returns the keys that it holds."""
        topic = self.config.topics.policies
        with closing(PolicyFeed(self)) as feed:
            if feed.records and feed.installation != self.envelope.installation:
                raise ValueError(
                    f"the topic {topic} belongs to another installation, with another secret."
                    " Choose other kafka.topics and kafka.group, or delete that topic"
                )
            if self.number is None:
                self.number = feed.number + _TAKEOVER_STEP
            if feed.number > self.number:
                raise ValueError(
                    f"the topic {topic} holds a newer policy than this state file, so another"
                    " coordinator runs or has run. Use its state file; or, to go on from this one,"
                    " stop that coordinator and put this file in place with `scalstream restore`"
                )
            self._checked = True
            return set(feed.records)


class PolicyWriter:
    """Publishes policies. After an error make a new one, which checks for another coordinator."""

    def __init__(self, cluster: CoordinatorCluster, admin: Any) -> None:
        self._cluster, self._admin, self._name = cluster, admin, cluster.config.topics.policies
        self._topic = cluster.describe(admin, self._name)
        self._written = dict.fromkeys(cluster.check(), b"")
        self._rewritten_at = time.monotonic()
        self._encoder = NoticeEncoder(cluster.envelope)
        self._transactions: Transactions | None = None

    @property
    def next_number(self) -> int:
        assert self._cluster.number is not None
        return self._cluster.number + (1 if self._transactions else _TAKEOVER_STEP)

    def publish(self, notice: Notice | None, number: int) -> None:
        """The state must hold `number` already, or a crash would leave it older than the topic."""
        self._cluster.number = number
        topic = patiently(self._admin, lambda: self._cluster.describe(self._admin, self._name))
        if topic.replaces(self._topic.id):
            raise UnavailableError(f"the topic {self._name} was made again")
        if time.monotonic() - self._rewritten_at > _REWRITE_SECONDS:
            self._written, self._rewritten_at = dict.fromkeys(self._written, b""), time.monotonic()
        records = self._encoder.records(notice)
        changes: dict[str, bytes | None] = dict.fromkeys(self._written.keys() - records.keys())
        changes |= {key: value for key, value in records.items() if self._written.get(key) != value}
        installation = self._cluster.envelope.installation.encode()
        headers = [("installation", installation), ("number", b"%d" % number)]
        # This fences any earlier coordinator. It is done late, so that one then finds our policy.
        self._transactions = self._transactions or Transactions(self._cluster, "policies")
        self._transactions.commit(
            ProducerRecord(self._name, key.encode(), value, 0, headers)
            for key, value in changes.items()
        )
        self._written = records

    def close(self) -> None:
        if self._transactions:
            self._transactions.close()
