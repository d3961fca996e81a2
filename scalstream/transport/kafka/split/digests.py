"""The documents as the coordinator gets them: through the screeners' reports."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

from scalstream.config.topic_names import SEVERAL, selection_of
from scalstream.store.rows import Cursor
from scalstream.transport.kafka.cluster import TopicMetadata, are_still
from scalstream.transport.kafka.probe import Probe
from scalstream.transport.kafka.progress import ReadingProgress
from scalstream.transport.kafka.source import KafkaSource
from scalstream.transport.kafka.split.chain import Chain, in_a_new_era
from scalstream.transport.kafka.split.policies import CoordinatorCluster
from scalstream.transport.kafka.split.reports import Report
from scalstream.transport.ports import Batch, Source


@dataclass(frozen=True)
class Reported(Batch):
    """A batch of screeners' reports. Its `records` are those that they could not use."""

    reports: Sequence[Report] = ()


class DigestSource:
    """A `Source` of reports. Its cursors are the documents' own, so `run` can resume from them."""

    def __init__(self, cluster: CoordinatorCluster, documents: Source) -> None:
        """`documents` is used only to find the offsets at which reading starts."""
        self.name, self._cluster, self._documents = documents.name, cluster, documents
        self._digests = KafkaSource(cluster, cluster.config.topics.digests, "latest")

    def acknowledge(self, cursor: Cursor) -> None:
        if cursor.relay and cursor.relay.digests:
            self._digests.acknowledge(cursor.relay.digests)

    def read(self, cursor: Cursor | None) -> Generator[Batch, None, None]:
        cluster = self._cluster
        probe = Probe(cluster, cluster.config.topics.wanted, "read_committed")
        with cluster.explained(), probe:
            if cursor is None or cursor.relay is None:
                cursor = self._resumed(cursor)
            assert cursor.relay
            chain, progress, checked = Chain(cursor, cluster.envelope), ReadingProgress(), None
            with closing(self._digests.read(cursor.relay.digests)) as batches:
                for batch in batches:
                    reports = chain.follow(batch)
                    if (snapshot := probe.latest) is not checked:
                        checked = snapshot
                        if not are_still(chain.cursor, snapshot.topics):
                            if not batch.lag:  # the old topic's digests come first
                                chain.cursor, progress = (
                                    self._resumed(chain.cursor),
                                    ReadingProgress(),
                                )
                        elif self._has_grown(chain.cursor, snapshot.topics):
                            chain.cursor = self._resumed(chain.cursor)
                    yield _reported(reports, chain.cursor, progress, probe, batch.problem)

    def _has_grown(self, cursor: Cursor, topics: Mapping[str, TopicMetadata]) -> bool:
        """By a topic, or by a pattern that none matches yet."""
        selection = selection_of(self._cluster.config.topics.wanted)
        same = topics.keys() == cursor.topics.keys() and cursor.identity == selection
        return cursor.source == SEVERAL and not same

    def _resumed(self, cursor: Cursor | None) -> Cursor:
        with closing(self._documents.read(cursor)) as batches:
            resumed = next(batches).cursor
        if cursor is None or cursor.relay is None:
            return in_a_new_era(resumed, None)
        topics = resumed.by_topic
        if all(
            name in topics and topics[name].epoch == own.epoch
            for name, own in cursor.by_topic.items()
        ):
            # Topics were only added, so all that screeners have done stays good.
            added = {name: own for name, own in topics.items() if name not in cursor.by_topic}
            former = {name: own for name, own in cursor.former.items() if name not in added}
            update = {
                "topics": cursor.topics | added,
                "former": former,
                "identity": resumed.identity,
            }
            return cursor.model_copy(update=update)
        return in_a_new_era(resumed, cursor.relay)


def _reported(
    reports: Sequence[Report],
    cursor: Cursor,
    progress: ReadingProgress,
    probe: Probe,
    problem: str | None,
) -> Reported:
    skipped, snapshot = 0, probe.latest
    for partition, span in (item for report in reports for item in report.spans.items()):
        skipped += (span.end - span.start) * span.skipped
        if span.time is not None:
            progress.note(partition, span.time)
    lag, watermark, unreachable = None, None, snapshot.unreachable(cursor)
    if are_still(cursor, snapshot.topics):
        lag, watermark = progress.measure(
            cursor.by_partition, snapshot.ends, unreachable, snapshot.time
        )
    unusable = [record for report in reports for record in report.unusable]
    return Reported(
        [record for record in unusable if not record.problem],
        cursor,
        watermark,
        lag,
        skipped,
        probe.problem(unreachable) or problem,
        [record for record in unusable if record.problem],
        reports,
    )
