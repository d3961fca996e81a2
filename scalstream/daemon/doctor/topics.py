"""The schema registry, and the newest documents of each topic."""

import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition, errors

from scalstream.config.daemon import Config
from scalstream.config.topic_names import SEVERAL, is_pattern, matches
from scalstream.daemon.doctor.fields import check_fields
from scalstream.daemon.doctor.findings import Finding, Findings, ok, warning
from scalstream.daemon.doctor.sample import SAMPLE_SIZE, check_records, documents_in
from scalstream.store.rows import Cursor
from scalstream.transport.decoding.topics import DecodedTopics, decode_topics
from scalstream.transport.kafka.cluster import Cluster
from scalstream.transport.kafka.connecting import connect
from scalstream.transport.kafka.receiving import RecordReceiver
from scalstream.transport.kafka.rereading import records_before

_FUTURE_SECONDS = 300
_KINDS = {"AVRO": "Avro", "PROTOBUF": "Protobuf", "JSON": "JSON Schema"}


def check_registry(config: Config) -> Findings:
    if registry := RecordReceiver(config.kafka).registry:
        registry.client.check()
        yield ok(f"The schema registry at {registry.client.address} answers.")


def check_documents(config: Config) -> Findings:
    receiver, topics, documents = RecordReceiver(config.kafka, config.documents), [], []
    for topic, records in _newest(config):
        topics.append(topic)
        where = f"{topic}: " if config.reads_several_topics else ""
        if records is None:
            yield warning(f"{topic} cannot be read, so none was sampled.")
            continue
        now = time.time()
        received = receiver.receive(records, now)
        found = list(check_records(received, config.documents.of_topic(topic)))
        documents += documents_in(received, topic, config.documents, config)
        if records:
            found += _check_times([record.timestamp / 1000 for record in records], config, now)
        yield from (Finding(level, where + text) for level, text in found)
    yield from check_fields(config, documents)
    if receiver.registry and (kinds := receiver.registry.kinds):
        yield ok(
            f"Read through the registry: {', '.join(sorted(_KINDS.get(k, k) for k in kinds))}."
        )
    for pattern in config.documents.by_topic:
        if not any(matches(topic, pattern) for topic in topics):
            yield warning(f'No topic that is read matches documents.by_topic."{pattern}".')


def newest_documents(config: Config) -> Iterator[tuple[str, int, DecodedTopics | None]]:
    """Each topic, how many records were sampled, and what they hold if they can be read."""
    receiver = RecordReceiver(config.kafka, config.documents)
    for topic, records in _newest(config):
        cursor = Cursor(source=SEVERAL if config.reads_several_topics else topic)
        received = receiver.receive(records or [], time.time())
        decoded = None if records is None else decode_topics(received, cursor, config.documents)
        yield topic, len(received), decoded


def _newest(config: Config) -> Iterator[tuple[str, list[Any] | None]]:
    """No offset is committed, so a running daemon is not disturbed."""
    assert config.kafka
    cluster, wanted = Cluster(config.kafka), config.kafka.topics.wanted
    with (
        cluster.explained(),
        closing(connect(KafkaAdminClient, cluster.options.admin)) as admin,
        closing(connect(KafkaConsumer, cluster.options.consumer)) as consumer,
    ):
        named = {name for name in wanted if not is_pattern(name)}
        for topic in sorted(named | cluster.matching(admin, set(wanted) - named)):
            try:
                numbers = cluster.describe(admin, topic).partitions
                ends = consumer.end_offsets([TopicPartition(topic, n) for n in numbers])
                found = records_before(consumer, ends, SAMPLE_SIZE)
                yield topic, [record for records in found for record in records]
            except (errors.TopicAuthorizationFailedError, errors.UnknownTopicOrPartitionError):
                yield topic, None


def _check_times(times: Sequence[float], config: Config, now: float) -> Findings:
    if (ahead := statistics.median(times) - now) > _FUTURE_SECONDS:
        yield warning(f"Records are stamped {ahead / 60:,.0f} minutes ahead. Check the clocks.")
    newest = max(time if time > 365 * 86400 else now for time in times)
    if not isinstance(config.window, int) and now - newest > config.window.total_seconds():
        yield warning(
            "The newest record is stamped before the window begins, and such records are not"
            " sampled. Lengthen `window`, or give it as a number of documents."
        )
