"""Creates our topics, with settings that managed services accept."""

import logging
from typing import Any

from kafka import errors

from scalstream.config.daemon import Topics

log = logging.getLogger(__name__)

_COMPACTED = {"cleanup.policy": "compact"}
# Screeners read all policies when they start, and a segment is compacted only once it is closed.
# These are the least that Confluent Cloud allows.
SMALL_SEGMENTS = {"segment.bytes": "52428800", "segment.ms": "14400000"}


def create_topic(admin: Any, topics: Topics, name: str, only_ask: bool = False) -> str | None:
    """Returns the broker's refusal, in its own words. Raises kafka-python's passing errors."""

    def attempt(configs: dict[str, str]) -> tuple[Any, str]:
        ordered = {"num_partitions": 1} if name in (topics.policies, topics.digests) else {}
        wanted = {name: ordered | {"configs": configs}}
        (topic,) = admin.create_topics(wanted, validate_only=only_ask, raise_errors=False)["topics"]
        error = errors.for_code(topic["error_code"])
        if issubclass(error, errors.RetriableError):
            raise error(name)
        words = " ".join((topic.get("error_message") or "").split())
        return error, f'{error.__name__}: "{words}"' if words else error.__name__

    compacted = name == topics.policies
    error, refusal = attempt(_COMPACTED | SMALL_SEGMENTS if compacted else {})
    if compacted and error in (errors.PolicyViolationError, errors.InvalidConfigurationError):
        # Some services let nobody size segments. That only slows a screener's start.
        log.warning("the broker refuses small segments", extra={"topic": name, "answer": refusal})
        error, refusal = attempt(_COMPACTED)
    return None if error in (errors.NoError, errors.TopicAlreadyExistsError) else refusal
