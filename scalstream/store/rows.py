"""What the daemon keeps beside the engine's records."""

from typing import Literal, NamedTuple

from pydantic import Field

from scalstream.config.engine import Watch
from scalstream.messages import Model
from scalstream.status import Status

Input = Literal["documents", "labels"]
Output = Literal["alerts", "label_requests", "estimates", "dead_letters"]


class Cursor(Model):
    """How far a topic or a file has been read."""

    source: str
    epoch: int = 0
    """Rises whenever offsets that were read may come again with other records."""
    identity: str = ""
    """Tells the source from a later one of that name: a topic's id, or a hash of what was read."""
    offsets: dict[int, int] = Field(default={})
    """The next offset to read, by partition."""
    history_until: dict[int, int] = Field(default={})
    """Records before these offsets were there at the first start, and raise no alert."""


class Outgoing(NamedTuple):
    """A message that waits in the outbox."""

    number: int
    output: Output
    key: str
    body: bytes


class Count(NamedTuple):
    """Names a running total that survives restarts."""

    name: Literal["dead_letters", "skipped"]
    input: Input
    reason: str = ""


class WatchEdit(Model):
    """A change made to a watch over HTTP."""

    watch: Watch | None
    """None if it was removed."""
    configured: Watch | None
    """What the config file said of that name at the time."""


class Snapshot(Model):
    """The whole daemon at one moment."""

    engine: Status
    url: str
    """Where HTTP is served."""
    problems: dict[str, str]
    """What keeps each part from working. Empty when all is well."""
    lag: dict[Input, int | None]
    """Records not yet read; null when that is unknown."""
    dead_letters: dict[Input, dict[str, int]]
    """By reason."""
    skipped: dict[Input, int]
    """Offsets that Kafka deleted before they were read."""
    unsent_messages: int
    jobs_pending: int
    worker_restarts: int
