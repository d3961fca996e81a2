"""Tells an outage from a broker that is throttling us, or one of several that is restarting."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

from kafka import errors

from scalstream.transport.kafka.connecting import is_throttled

OUTAGE_SECONDS = 5
_RETRY_SECONDS = 0.2

Result = TypeVar("Result")


def patiently(client: Any, ask: Callable[[], Result]) -> Result:
    """Asks again for `OUTAGE_SECONDS`, not counting the time for which the client is throttled."""
    deadline, tries = time.monotonic() + OUTAGE_SECONDS, 0
    while True:
        was_throttled, tries = is_throttled(client), tries + 1
        try:
            return ask()
        except errors.KafkaError as error:
            if not (error.retriable or isinstance(error, errors.UnknownBrokerIdError)):
                raise
            if was_throttled or is_throttled(client):
                deadline = time.monotonic() + OUTAGE_SECONDS
            # One broker that hangs can use up all of the time, and the next try may ask another.
            if time.monotonic() > deadline and tries > 1:
                raise
        time.sleep(_RETRY_SECONDS)
