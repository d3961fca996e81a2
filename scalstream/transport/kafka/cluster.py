"""Connections to the cluster, and the topics that must be there."""

import logging
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, errors

from scalstream.config.daemon import Kafka
from scalstream.transport.kafka.connecting import connect
from scalstream.transport.kafka.creation import create_topic
from scalstream.transport.kafka.options import client_options
from scalstream.transport.ports import UnavailableError

log = logging.getLogger(__name__)


class TopicMetadata(NamedTuple):
    """What the broker says of a topic."""

    id: str
    """Empty on brokers before Kafka 2.8."""
    partitions: frozenset[int]


class Cluster:
    """A cluster's settings and topics. Threads share it, and each makes its own clients."""

    def __init__(self, config: Kafka, split: bool = False) -> None:
        self.config, self._split = config, split
        self.options = client_options(config)
        self._creating = threading.Lock()
        self._was_complete = False

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn kafka-python's errors into UnavailableError (try again) or ValueError (give up)."""
        try:
            yield
        except errors.KafkaConfigurationError as error:
            raise ValueError(f"Kafka settings: {error}") from None
        except errors.KafkaError as error:
            servers = ",".join(self.config.bootstrap_servers)
            raise UnavailableError(f"Kafka at {servers}: {error}") from error

    @contextmanager
    def admin(self) -> Iterator[Any]:
        """A client of a cluster that has all of our topics."""
        with closing(connect(KafkaAdminClient, self.options.admin)) as admin:
            with self._creating:
                self._provide_topics(admin)
            yield admin

    def describe(self, admin: Any, name: str) -> TopicMetadata:
        (topic,) = admin.describe_topics([name])
        if topic["error_code"]:
            raise errors.for_code(topic["error_code"])(name)
        partitions = frozenset(part["partition_index"] for part in topic["partitions"])
        return TopicMetadata(str(topic.get("topic_id") or ""), partitions)

    def _provide_topics(self, admin: Any) -> None:
        topics = self.config.topics
        described = admin.describe_topics(sorted(set(topics.by_purpose(self._split).values())))
        missing, denied = (
            sorted(topic["name"] for topic in described if topic["error_code"] == error.errno)
            for error in (errors.UnknownTopicOrPartitionError, errors.TopicAuthorizationFailedError)
        )
        problem = None
        if denied:
            problem = f"this Kafka user may not use these topics: {', '.join(denied)}"
        elif missing and not self.config.create_topics:
            problem = f"these Kafka topics are missing: {', '.join(missing)}"
        elif topics.documents in missing:
            problem = f"the topic {topics.documents} is missing; see kafka.topics.documents"
        elif missing:
            problem = self._create(admin, missing)
        if problem:
            # At the start it is a mistake in the config. Later, someone may be mending a topic.
            raise UnavailableError(problem) if self._was_complete else ValueError(problem)
        self._was_complete = True

    def _create(self, admin: Any, names: list[str]) -> str | None:
        for name in names:
            if refusal := create_topic(admin, self.config.topics, name):
                return (
                    f"these Kafka topics are missing: {', '.join(names[names.index(name) :])}."
                    f" Asked to create {name}, the broker answers {refusal}"
                )
        admin.wait_for_topics(names)
        log.info("created topics", extra={"topics": names})
        return None
