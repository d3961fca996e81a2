"""The cluster: the connection, the topics, this user's rights, and the newest documents."""

import statistics
import time
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition, errors
from kafka.admin import ConfigResource

from scalstream.config.daemon import Config, Kafka
from scalstream.daemon.doctor.findings import Findings, ok, problem, warning
from scalstream.daemon.doctor.sample import SAMPLE_SIZE, check_records
from scalstream.transport.kafka.cluster import Cluster
from scalstream.transport.kafka.connecting import connect
from scalstream.transport.kafka.creation import create_topic
from scalstream.transport.kafka.source import all_received
from scalstream.transport.ports import Received

_READ = ("documents", "labels")
_LARGEST_MESSAGE = 1 << 20
_SHORTEST_RETENTION_HOURS = 24
_SAMPLING_SECONDS = 15
_FUTURE_SECONDS = 300


def check_cluster(config: Config) -> Findings:
    assert config.kafka
    cluster, names = Cluster(config.kafka), config.kafka.topics.by_purpose()
    with cluster.explained(), closing(connect(KafkaAdminClient, cluster.options.admin)) as admin:
        protocol = cluster.options.admin.get("security_protocol", "PLAINTEXT")
        yield ok(f"Connected to {','.join(config.kafka.bootstrap_servers)} over {protocol}.")
        described = {t["name"]: t for t in admin.describe_topics(sorted(set(names.values())))}
        for purpose, name in names.items():
            yield from _check_topic(admin, config.kafka, purpose, described[name])


def _check_topic(admin: Any, kafka: Kafka, purpose: str, topic: dict[str, Any]) -> Findings:
    name, error = topic["name"], errors.for_code(topic["error_code"])
    needed = "READ" if purpose in _READ else "WRITE"
    # Brokers before Kafka 2.3 do not say what is allowed.
    allowed = topic.get("authorized_operations") or [needed]
    if error is errors.UnknownTopicOrPartitionError:
        if purpose == "documents" or not kafka.create_topics:
            yield problem(f"The topic {name} is missing. Create it, or see kafka.topics.{purpose}.")
        elif (refusal := create_topic(admin, kafka.topics, name, only_ask=True)) is None:
            yield ok(f"{name} will be created at the first start.")
        else:
            yield problem(f"The topic {name} is missing, and creating it gives {refusal}.")
    elif error is errors.TopicAuthorizationFailedError or needed not in allowed:
        yield problem(f"This Kafka user needs the {needed} permission on the topic {name}.")
    elif error is not errors.NoError:
        yield problem(f"The topic {name} gives {error.__name__}.")
    elif any(partition["leader_id"] < 0 for partition in topic["partitions"]):
        yield problem(f"A partition of {name} has no leader. See whether a broker is down.")
    else:
        yield ok(f"{name} can be {'read' if purpose in _READ else 'written'}.")
        if "DESCRIBE_CONFIGS" in allowed:
            yield from _check_settings(admin, purpose, name)


def _check_settings(admin: Any, purpose: str, name: str) -> Findings:
    found = admin.describe_configs([ConfigResource("TOPIC", name)], config_filter="all")
    settings = {key: entry["value"] for key, entry in found["topic"][name].items()}
    hours = int(settings.get("retention.ms") or -1) / 3.6e6
    largest = int(settings.get("max.message.bytes") or _LARGEST_MESSAGE)
    if purpose in _READ and 0 <= hours < _SHORTEST_RETENTION_HOURS:
        yield warning(
            f"{name} keeps records for {hours:.2g} hours, so a longer stop loses {purpose}."
            " Raise its retention.ms."
        )
    if purpose not in _READ and largest < _LARGEST_MESSAGE:
        yield warning(
            f"{name} takes messages of {largest:,} bytes, and a larger one would hold up all"
            f" output. Raise its max.message.bytes to {_LARGEST_MESSAGE}."
        )
    if purpose == "alerts" and "compact" in (settings.get("cleanup.policy") or ""):
        yield warning(f"{name} is compacted, which drops alerts. Set cleanup.policy to delete.")


def check_documents(config: Config) -> Findings:
    assert config.kafka
    if (records := _newest_of(config)) is None:
        yield warning(f"{config.kafka.topics.documents} cannot be read, so none was sampled.")
        return
    now = time.time()
    yield from check_records(all_received(records, now), config.documents)
    if records:
        yield from _check_times([record.timestamp / 1000 for record in records], config, now)


def newest_records(config: Config) -> Sequence[Received] | None:
    """None if the topic cannot be read."""
    records = _newest_of(config)
    return None if records is None else all_received(records, time.time())


def _newest_of(config: Config) -> list[Any] | None:
    assert config.kafka
    cluster = Cluster(config.kafka)
    with cluster.explained(), closing(connect(KafkaConsumer, cluster.options.consumer)) as consumer:
        try:
            return _newest(consumer, config.kafka.topics.documents)
        except (errors.TopicAuthorizationFailedError, errors.UnknownTopicOrPartitionError):
            return None


def _newest(consumer: Any, topic: str) -> list[Any]:
    if not (numbers := consumer.partitions_for_topic(topic)):
        raise errors.UnknownTopicOrPartitionError(topic)
    partitions = [TopicPartition(topic, number) for number in numbers]
    consumer.assign(partitions)
    first, ends = consumer.beginning_offsets(partitions), consumer.end_offsets(partitions)
    filled = [partition for partition in partitions if first[partition] < ends[partition]]
    share = -(-SAMPLE_SIZE // max(len(filled), 1))
    for partition in partitions:
        consumer.seek(partition, max(first[partition], ends[partition] - share))
    records: list[Any] = []
    deadline = time.monotonic() + _SAMPLING_SECONDS
    while time.monotonic() < deadline and any(consumer.position(p) < ends[p] for p in filled):
        for partition, fetched in consumer.poll(timeout_ms=500).items():
            records += [record for record in fetched if record.offset < ends[partition]]
    return records


def _check_times(times: Sequence[float], config: Config, now: float) -> Findings:
    if (ahead := statistics.median(times) - now) > _FUTURE_SECONDS:
        yield warning(f"Records are stamped {ahead / 60:,.0f} minutes ahead. Check the clocks.")
    newest = max(time if time > 365 * 86400 else now for time in times)
    if not isinstance(config.window, int) and now - newest > config.window.total_seconds():
        yield warning(
            "The newest record is stamped before the window begins, and such records are not"
            " sampled. Lengthen `window`, or give it as a number of documents."
        )
