"""The cluster: the connection, the topics, this user's rights, and the newest documents."""

from contextlib import closing
from typing import Any

from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource

from scalstream.config.daemon import Config, Kafka
from scalstream.config.topic_names import is_pattern
from scalstream.daemon.doctor.findings import Findings, ok, problem, warning
from scalstream.transport.kafka.cluster import Cluster
from scalstream.transport.kafka.connecting import connect
from scalstream.transport.kafka.creation import create_topic

_READ = ("documents", "labels")
_SPLIT = ("policies", "digests")
_LARGEST_MESSAGE = 1 << 20
_SHORTEST_RETENTION_HOURS = 24


def check_cluster(config: Config) -> Findings:
    assert config.kafka
    cluster, topics = Cluster(config.kafka), config.kafka.topics
    with cluster.explained(), closing(connect(KafkaAdminClient, cluster.options.admin)) as admin:
        protocol = cluster.options.admin.get("security_protocol", "PLAINTEXT")
        yield ok(f"Connected to {','.join(config.kafka.bootstrap_servers)} over {protocol}.")
        found = {
            name: cluster.matching(admin, [name]) if is_pattern(name) else {name}
            for name in topics.wanted
        }
        documents = sorted(set().union(*found.values()))
        for pattern in (pattern for pattern, names in found.items() if not names):
            yield (warning if documents else problem)(
                f"No topic matches {pattern} yet, of those that this user may see."
            )
        uses = [*(("documents", name) for name in documents), *topics.by_purpose().items()]
        described = {t["name"]: t for t in admin.describe_topics(sorted({n for _, n in uses}))}
        for purpose, name in uses:
            yield from _check_topic(admin, config.kafka, purpose, described[name])
        yield from _check_split_topics(admin, config.kafka)


def _check_split_topics(admin: Any, kafka: Kafka) -> Findings:
    """`run` needs neither, so their lack is a problem only if the split form seems to be in use."""
    names = {purpose: getattr(kafka.topics, purpose) for purpose in _SPLIT}
    described = {topic["name"]: topic for topic in admin.describe_topics(list(names.values()))}
    is_used = any(not topic["error_code"] for topic in described.values())
    for purpose, name in names.items():
        for finding in _check_topic(admin, kafka, purpose, described[name]):
            yield finding if is_used else ok(f"Only for `coordinate`: {finding.text}")


def _check_topic(admin: Any, kafka: Kafka, purpose: str, topic: dict[str, Any]) -> Findings:
    name, error = topic["name"], errors.for_code(topic["error_code"])
    needed = "READ" if purpose in (*_READ, *_SPLIT) else "WRITE"
    # Brokers before Kafka 2.3 do not say what is allowed.
    allowed = topic.get("authorized_operations") or ["READ", "WRITE"]
    if purpose == "digests" and "READ" not in allowed:
        needed = "WRITE"  # all that a screener needs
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
        yield ok(f"{name} can be {'read' if needed == 'READ' else 'written'}.")
        if purpose in _SPLIT and (lacking := {"READ", "WRITE"} - set(allowed)):
            role = "`screen`" if (purpose, needed) == ("digests", "READ") else "`coordinate`"
            yield warning(f"To run {role}, this user needs {lacking.pop()} on {name}.")
        if "DESCRIBE_CONFIGS" in allowed:
            yield from _check_settings(admin, purpose, name)


def _check_settings(admin: Any, purpose: str, name: str) -> Findings:
    found = admin.describe_configs([ConfigResource("TOPIC", name)], config_filter="all")
    settings = {key: entry["value"] for key, entry in found["topic"][name].items()}
    hours = int(settings.get("retention.ms") or -1) / 3.6e6
    largest = int(settings.get("max.message.bytes") or _LARGEST_MESSAGE)
    if purpose in (*_READ, "digests") and 0 <= hours < _SHORTEST_RETENTION_HOURS:
        yield warning(
            f"{name} keeps records for {hours:.2g} hours, so a longer stop loses {purpose}."
            " Raise its retention.ms."
        )
    if purpose not in _READ and largest < _LARGEST_MESSAGE:
        yield warning(
            f"{name} takes messages of {largest:,} bytes, and a larger one would hold up all"
            f" output. Raise its max.message.bytes to {_LARGEST_MESSAGE}."
        )
    if purpose == "policies" and settings.get("cleanup.policy") != "compact":
        yield warning(f"{name} can lose parts of a policy. Set its cleanup.policy to compact.")
    if purpose == "alerts" and "compact" in (settings.get("cleanup.policy") or ""):
        yield warning(f"{name} is compacted, which drops alerts. Set cleanup.policy to delete.")
