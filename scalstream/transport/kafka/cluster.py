"""Connections to the cluster, and the topics that must be there."""

import logging
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, errors

from scalstream.config.daemon import Kafka
from scalstream.config.topic_names import is_pattern, matches
from scalstream.store.rows import Cursor
from scalstream.transport.kafka.connecting import connect
from scalstream.transport.kafka.creation import create_topic
from scalstream.transport.kafka.options import client_options
from scalstream.transport.ports import UnavailableError

log = logging.getLogger(__name__)

LISTING_SECONDS = 10
"""How often patterns are matched again. A large cluster's list is slow to read."""


class TopicMetadata(NamedTuple):
    """What the broker says of a topic."""

    id: str
    """Empty on brokers before Kafka 2.8."""
    partitions: frozenset[int]
    """A broker that has just started may list too few."""
    leaders: Mapping[int, int] = {}
    """The broker of each partition that has one."""

    def replaces(self, identity: str) -> bool:
        """Whether it was made since a topic of its name had this id."""
        return bool(identity and self.id) and identity != self.id


class Cluster:
    """A cluster's settings and topics. Threads share it, and each makes its own clients."""

    def __init__(self, config: Kafka, split: bool = False) -> None:
        self.config, self._split = config, split
        self.options = client_options(config)
        self._creating = threading.Lock()
        self._was_complete = False
        self._listed: list[str] = []
        self._next_listing = 0.0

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
        return self.find(admin, [name])[name]

    def find(self, admin: Any, wanted: Collection[str]) -> dict[str, TopicMetadata]:
        """The topics of these names, which must be there, and those that match these patterns."""
        names = {name for name in wanted if not is_pattern(name)}
        matching = self.matching(admin, set(wanted) - names) - names
        found = {}
        for topic in admin.describe_topics(sorted(names | matching)) if names | matching else ():
            name, error = topic["name"], errors.for_code(topic["error_code"])
            if error is errors.NoError:
                leaders = {p["partition_index"]: p["leader_id"] for p in topic["partitions"]}
                led = {number: leader for number, leader in leaders.items() if leader >= 0}
                found[name] = TopicMetadata(
                    str(topic.get("topic_id") or ""), frozenset(leaders), led
                )
            elif name in names or error is not errors.UnknownTopicOrPartitionError:
                raise error(name)
        if not found:
            raise UnavailableError(_no_match(wanted))
        return dict(sorted(found.items()))

    def matching(self, admin: Any, patterns: Collection[str]) -> set[str]:
        """Never one of our own topics, or alerts would be screened."""
        if patterns and time.monotonic() >= self._next_listing:
            own = self.config.topics.by_purpose(split=True).values()
            self._listed = [name for name in admin.list_topics() if name not in own]
            self._next_listing = time.monotonic() + LISTING_SECONDS
        return {name for name in self._listed if any(matches(name, each) for each in patterns)}

    def _provide_topics(self, admin: Any) -> None:
        topics = self.config.topics
        named = {name for name in topics.wanted if not is_pattern(name)}
        described = admin.describe_topics(
            sorted({*named, *topics.by_purpose(self._split).values()})
        )
        missing, denied = (
            sorted(topic["name"] for topic in described if topic["error_code"] == error.errno)
            for error in (errors.UnknownTopicOrPartitionError, errors.TopicAuthorizationFailedError)
        )
        problem = None
        if denied:
            problem = f"this Kafka user may not use these topics: {', '.join(denied)}"
        elif missing and not self.config.create_topics:
            problem = f"these Kafka topics are missing: {', '.join(missing)}"
        elif absent := sorted(named.intersection(missing)):
            problem = f"the topic {absent[0]} is missing; see kafka.topics.documents"
        elif not named and not self.matching(admin, topics.wanted):
            problem = _no_match(topics.wanted)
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


def are_still(cursor: Cursor, topics: Mapping[str, TopicMetadata]) -> bool:
    """Whether each of the cursor's topics is among these, and has not been made again."""
    own = cursor.by_topic.items()
    return all(name in topics and not topics[name].replaces(each.identity) for name, each in own)


def _no_match(patterns: Collection[str]) -> str:
    listed = " or ".join(patterns)
    return f"no topic that this user may see matches {listed}; see kafka.topics.documents"
