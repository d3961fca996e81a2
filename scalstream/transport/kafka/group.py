"""Shows our offsets in a consumer group, for lag tools. Reading never depends on it."""

import logging
import threading
from collections.abc import Callable
from typing import Any, Self

from kafka import KafkaAdminClient, OffsetAndMetadata, TopicPartition, errors

from scalstream.store.rows import Cursor
from scalstream.transport.kafka.cluster import Cluster
from scalstream.transport.kafka.connecting import connect
from scalstream.transport.ports import UnavailableError

log = logging.getLogger(__name__)

# A new cluster takes a few tries to elect the group's coordinator.
_QUICK_TRIES = 5
_SLOW_RETRY_SECONDS = 60
_EVERY_SECONDS = 2
_CLOSING_SECONDS = 2


def _epochs(cursor: Cursor) -> dict[str, int]:
    return {name: own.epoch for name, own in cursor.by_topic.items()}


class OffsetMirror:
    """Copies the stored offsets to the consumer group, and backs off after a failure.

    It has a thread of its own, since a commit waits for as long as the group's broker is away.
    """

    def __init__(self, cluster: Cluster, stored: Callable[[], Cursor | None]) -> None:
        self._cluster, self._stored = cluster, stored
        self.current: Cursor | None = None
        """How far reading has come. Stored offsets of an earlier epoch are not shown."""
        self._admin: Any = None
        self._shown: Cursor | None = None
        self._failures = 0
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._work, name="offsets", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        self._stopping.set()
        if kind is GeneratorExit:  # a clean stop, after which the group should be up to date
            self._thread.join(_CLOSING_SECONDS)

    def _work(self) -> None:
        is_last = False
        while not is_last:
            is_slow = self._failures >= _QUICK_TRIES
            is_last = self._stopping.wait(_SLOW_RETRY_SECONDS if is_slow else _EVERY_SECONDS)
            stored, current = self._stored(), self.current
            if stored and current and stored != self._shown and _epochs(stored) == _epochs(current):
                self._try(stored)
        self._disconnect()

    def _try(self, stored: Cursor) -> None:
        try:
            self._commit(stored)
        except (errors.KafkaError, UnavailableError) as error:
            # The client remembers the group's coordinator, which may have moved.
            self._disconnect()
            self._failures += 1
            if self._failures >= _QUICK_TRIES:
                details = {"group": self._cluster.config.group, "error": str(error)}
                log.warning("cannot show our offsets to lag tools", extra=details)
        else:
            self._shown, self._failures = stored, 0

    def _disconnect(self) -> None:
        admin, self._admin = self._admin, None
        if admin is not None:
            admin.close()

    def _commit(self, cursor: Cursor) -> None:
        if self._admin is None:
            self._admin = connect(KafkaAdminClient, self._cluster.options.admin)
        offsets = {
            TopicPartition(*partition): OffsetAndMetadata(offset)
            for partition, offset in cursor.by_partition.items()
        }
        outcomes = self._admin.alter_group_offsets(self._cluster.config.group, offsets)
        for outcome in outcomes.values():
            if outcome is not errors.NoError:
                raise outcome()
