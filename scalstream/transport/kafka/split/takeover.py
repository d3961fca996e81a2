"""How `run` takes the documents back from screeners, with none lost or screened twice."""

import logging
from collections.abc import Generator
from contextlib import closing

from scalstream.store.rows import Cursor
from scalstream.transport.kafka.probe import end_offsets
from scalstream.transport.kafka.split.digests import DigestSource
from scalstream.transport.kafka.split.policies import CoordinatorCluster, PolicyWriter
from scalstream.transport.ports import Batch, Source, UnavailableError

log = logging.getLogger(__name__)


class TakeoverSource:
    """A source that first tells the screeners to stop, and counts their last digests."""

    def __init__(self, cluster: CoordinatorCluster, documents: Source) -> None:
        self.name, self._cluster, self._documents = documents.name, cluster, documents
        self._told = False

    def acknowledge(self, cursor: Cursor) -> None:
        if cursor.relay is None:
            self._documents.acknowledge(cursor)

    def read(self, cursor: Cursor | None) -> Generator[Batch, None, None]:
        if cursor and cursor.relay:
            end = self._dismiss_screeners()
            with closing(DigestSource(self._cluster, self._documents).read(cursor)) as batches:
                for batch in batches:
                    yield batch
                    if batch.cursor.relay and batch.cursor.relay.taken >= end:
                        break
            cursor = batch.cursor.model_copy(update={"relay": None})
            log.info("took over from the screeners")
            yield Batch([], cursor, batch.watermark, batch.lag)
        yield from self._documents.read(cursor)

    def _dismiss_screeners(self) -> int:
        """Returns the offset at which the digests end, those of open transactions included."""
        cluster, group = self._cluster, self._cluster.screeners
        with cluster.explained(), cluster.admin() as admin:
            if not self._told:
                with closing(PolicyWriter(cluster, admin)) as writer:
                    assert cluster.number is not None
                    writer.publish(None, cluster.number)
                self._told = True
            described = admin.describe_groups([group])[group]
            if described["error"] and "GroupIdNotFound" not in described["error"]:
                raise UnavailableError(f"the group {group}: {described['error']}")
            if described["members"]:
                raise UnavailableError(f"waiting for the screeners to leave the group {group}")
            digests = cluster.config.topics.digests, 0
            return end_offsets(admin, [digests], "read_uncommitted")[digests]
