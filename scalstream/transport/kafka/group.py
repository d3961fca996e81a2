"""Shows our offsets in a consumer group, for lag tools. Reading never depends on it."""

import logging
import math
import threading
import time
from typing import Any

from kafka import KafkaAdminClient, OffsetAndMetadata, TopicPartition, errors

from scalstream.store.rows import Cursor
from scalstream.transport.kafka.cluster import Cluster
from scalstream.transport.kafka.connecting import connect
from scalstream.transport.ports import UnavailableError

log = logging.getLogger(__name__)

# A new cluster takes a few tries to elect the group's coordinator.
_QUICK_TRIES = 5
_SLOW_RETRY_SECONDS = 60
_WAIT_SECONDS = 1


def _epochs(cursor: Cursor) -> dict[str, int]:
    return {name: own.epoch for name, own in cursor.by_topic.items()}


class OffsetMirror:
    """Copies the stored offsets to the consumer group, and backs off after a failure."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._admin: Any = None
        self._shown: Cursor | None = None
        self._failures = 0
        self._next_try = 0.0
        self._in_use = threading.Lock()

    def show(self, stored: Cursor | None, current: Cursor) -> None:
        """Commit the `stored` offsets, unless they belong to an earlier epoch."""
        if stored is None or _epochs(stored) != _epochs(current):
            return
        if self._in_use.acquire(timeout=_WAIT_SECONDS):
            try:
                if stored != self._shown and time.monotonic() >= self._next_try:
                    self._try(stored)
            finally:
                self._in_use.release()

    def close(self) -> None:
        self._next_try = math.inf
        if not self._in_use.locked():
            self._disconnect()

    def _try(self, stored: Cursor) -> None:
        try:
            self._commit(stored)
        except (errors.KafkaError, UnavailableError) as error:
            # The client remembers the group's coordinator, which may have moved.
            self._disconnect()
            self._failures += 1
            if self._failures >= _QUICK_TRIES:
                self._next_try = max(self._next_try, time.monotonic() + _SLOW_RETRY_SECONDS)
                details = {"group": self._cluster.config.group, "error": str(error)}
                log.warning("cannot show our offsets to lag tools", extra=details)
        else:
            self._shown, self._failures = stored, 0
        if self._next_try == math.inf:  # another thread has closed it meanwhile
            self._disconnect()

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
