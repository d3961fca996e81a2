"""The schema registry, and the newest documents of each topic."""

import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import closing

from kafka import KafkaAdminClient, TopicPartition, errors

from scalstream.config.daemon import Config
from scalstream.config.topic_names import SEVERAL, is_pattern, matches
from scalstream.daemon.doctor.fields import check_fields
from scalstream.daemon.doctor.findings import Finding, Findings, ok, warning
from scalstream.daemon.doctor.sample import SAMPLE_SIZE, check_records, documents_in
from scalstream.store.rows import Cursor
from scalstream.transport.decoding.parsing import UnusableRecordError
from scalstream.transport.decoding.records import Refusal
from scalstream.transport.decoding.topics import DecodedTopics, decode_topics
from scalstream.transport.kafka.cluster import Cluster
from scalstream.transport.kafka.connecting import connect
from scalstream.transport.kafka.internals.consumer import Consumer
from scalstream.transport.kafka.receiving import RecordReceiver
from scalstream.transport.kafka.rereading import records_before
from scalstream.transport.kafka.wire.batches import Run
from scalstream.transport.ports import Received

_FUTURE_SECONDS = 300
_DAMAGE_SHOWN = 3
_KINDS = {"AVRO": "Avro", "PROTOBUF": "Protobuf", "JSON": "JSON Schema"}


def check_registry(config: Config) -> Findings:
    if registry := RecordReceiver(config.kafka).registry:
        registry.client.check()
        yield ok(f"The schema registry at {registry.client.address} answers.")


def check_documents(config: Config) -> Findings:
    receiver, topics, documents = RecordReceiver(config.kafka, config.documents), [], []
    for topic, runs in _newest(config):
        topics.append(topic)
        where = f"{topic}: " if config.reads_several_topics else ""
        if runs is None:
            yield warning(f"{topic} cannot be read, so none was sampled.")
            continue
        now = time.time()
        received, damaged = receiver.receive(runs, now)
        found = list(map(_damage, damaged[:_DAMAGE_SHOWN]))
        found += check_records(received, config.documents.of_topic(topic))
        documents += documents_in(received, topic, config.documents, config)
        if stamps := [stamp for run in runs for stamp in run.records.times.tolist()]:
            found += _check_times(stamps, config, now)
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
    for topic, runs in _newest(config):
        cursor = Cursor(source=SEVERAL if config.reads_several_topics else topic)
        received, damaged = receiver.receive(runs or [], time.time())
        decoded = decode_topics(received, cursor, config.documents)
        decoded.refusals.extend(
            Refusal(each, UnusableRecordError(*each.problem)) for each in damaged if each.problem
        )
        yield topic, len(received) + len(damaged), None if runs is None else decoded


def _newest(config: Config) -> Iterator[tuple[str, list[Run] | None]]:
    """No offset is committed, so a running daemon is not disturbed."""
    assert config.kafka
    cluster, wanted = Cluster(config.kafka), config.kafka.topics.wanted
    with (
        cluster.explained(),
        closing(connect(KafkaAdminClient, cluster.options.admin)) as admin,
        closing(connect(Consumer, cluster.options.consumer | {"with_headers": True})) as consumer,
    ):
        named = {name for name in wanted if not is_pattern(name)}
        for topic in sorted(named | cluster.matching(admin, set(wanted) - named)):
            try:
                led = cluster.describe(admin, topic).leaders
                ends = consumer.last_offsets([TopicPartition(topic, number) for number in led])
                yield topic, list(records_before(consumer, ends, SAMPLE_SIZE))
            except (errors.TopicAuthorizationFailedError, errors.UnknownTopicOrPartitionError):
                yield topic, None


def _damage(record: Received) -> Finding:
    assert record.problem
    place = f"Offset {record.offset} of partition {record.partition}"
    return warning(f"{place} would be a dead letter: {record.problem[1]}.")


def _check_times(times: Sequence[float], config: Config, now: float) -> Findings:
    if (ahead := statistics.median(times) - now) > _FUTURE_SECONDS:
        yield warning(f"Records are stamped {ahead / 60:,.0f} minutes ahead. Check the clocks.")
    newest = max(time if time > 365 * 86400 else now for time in times)
    if not isinstance(config.window, int) and now - newest > config.window.total_seconds():
        yield warning(
            "The newest record is stamped before the window begins, and such records are not"
            " sampled. Lengthen `window`, or give it as a number of documents."
        )
