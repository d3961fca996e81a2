"""What `coordinate` adds to the daemon: reports come in, and policies go out."""

import time
from contextlib import closing
from functools import partial

from scalstream.daemon.intake import RecordIntake, note_rows
from scalstream.daemon.stored_engine import StoredEngine
from scalstream.daemon.threads.events import Trouble, WorkQueue, call
from scalstream.daemon.threads.pumps import ServiceThread
from scalstream.store.policies import note_policy
from scalstream.text.document import as_documents
from scalstream.transport.kafka.split.digests import Reported
from scalstream.transport.kafka.split.notices import Notice
from scalstream.transport.kafka.split.policies import CoordinatorCluster, PolicyWriter
from scalstream.transport.ports import UnavailableError

POLICY_SECONDS = 1


def absorb_reports(stored: StoredEngine, batch: Reported, now: float) -> None:
    for report in batch.reports:
        if report.preview:
            stored.engine.preview(as_documents(report.preview))
        for screened in report.screened:
            stored.progress.sent_elsewhere += stored.engine.absorb(screened, report.era, now)
        note_rows(stored, report.rows)
    # Only the unusable records come here. It is for screeners to judge whether they are too many.
    RecordIntake(stored, may_stop=False).add("documents", batch, now)


class Publisher(ServiceThread):
    """Publishes a policy even if nothing has changed, so that its age shows that we are alive."""

    def __init__(
        self, cluster: CoordinatorCluster, stored: StoredEngine, work_queue: WorkQueue
    ) -> None:
        super().__init__("policies", work_queue)
        self._cluster, self._stored = cluster, stored

    def work(self) -> None:
        while not self.stopping.is_set():
            self.busy_since = time.monotonic()
            try:
                self._publish()
            except (UnavailableError, TimeoutError) as error:
                self.wait_to_retry(UnavailableError(error))

    def _publish(self) -> None:
        cluster = self._cluster
        with (
            cluster.explained(),
            cluster.admin() as admin,
            closing(PolicyWriter(cluster, admin)) as writer,
        ):
            while not self.stopping.is_set():
                self.busy_since, number = time.monotonic(), writer.next_number
                if notice := call(self.work_queue, partial(self._notice, number)):
                    writer.publish(notice, number)
                    self.work_queue.put(Trouble(self.name, None))
                self.stopping.wait(POLICY_SECONDS if notice else POLICY_SECONDS / 10)

    def _notice(self, number: int, now: float) -> Notice | None:
        """On the main thread. None until the state holds an era."""
        stored = self._stored
        cursor = stored.store.cursor("documents", self._cluster.config.topics.source)
        if cursor is None or cursor.relay is None:
            return None
        with stored.store.transaction() as db:
            note_policy(db, number)
        policy = stored.engine.screener_policy(cursor.relay.era, now)
        setting, encoder = stored.config.encoder, stored.encoder
        named = (setting, encoder.name) if setting and encoder else None
        return Notice(
            cursor, stored.config.documents, policy, named, bool(self._cluster.config.registry)
        )
