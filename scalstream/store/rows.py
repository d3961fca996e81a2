"""What the daemon keeps beside the engine's records."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from pydantic import AwareDatetime, Field

from scalstream.config.engine import Watch
from scalstream.config.topic_names import SEVERAL
from scalstream.messages import Model, Verdict
from scalstream.status import DestinationStatus, EndpointStatus, Status

Input = Literal["documents", "labels"]
Output = Literal[
    "alerts", "label_requests", "machine_requests", "estimates", "events", "dead_letters"
]
Partition = tuple[str, int]
"""A topic and a number. It equals kafka-python's `TopicPartition` of the same."""


class Cursor(Model):
    """How far a topic, several topics or a file has been read."""

    source: str
    epoch: int = 0
    """Rises whenever offsets that were read may come again with other records."""
    identity: str = ""
    """Tells the source from a later one of that name: a topic's id, or a hash of what was read."""
    offsets: dict[int, int] = Field(default={})
    """The next offset to read, by partition."""
    history_until: dict[int, int] = Field(default={})
    """Records before these offsets were there at the first start, and raise no alert."""
    relay: "Relay | None" = None
    """Set while screeners read the source, and the offsets are as far as their digests reach."""
    topics: "dict[str, Cursor]" = Field(default={})
    """If `source` is `SEVERAL`: each of them. `identity` is then the setting that chose them."""
    former: "dict[str, Cursor]" = Field(default={}, exclude=True)
    """Likewise, those that were read once, and go on from there if they come back."""

    @property
    def by_topic(self) -> "dict[str, Cursor]":
        return self.topics if self.source == SEVERAL else {self.source: self}

    @property
    def by_partition(self) -> dict[Partition, int]:
        topics = self.by_topic.items()
        return {(name, n): offset for name, own in topics for n, offset in own.offsets.items()}

    def of_topic(self, name: str) -> "Cursor":
        if self.source != SEVERAL:
            return self
        return self.topics.get(name) or self.former.get(name) or Cursor(source=name)

    def moved(self, offsets: Mapping[Partition, int], new_epoch: bool = False) -> "Cursor":
        """With `new_epoch`, the topics of these partitions each begin one."""
        updates: dict[str, dict[str, Any]] = {}
        for (name, number), offset in offsets.items():
            if name not in updates:
                own = self.by_topic[name]
                restart = {"epoch": own.epoch + 1, "history_until": {}} if new_epoch else {}
                updates[name] = {"offsets": dict(own.offsets), **restart}
            updates[name]["offsets"][number] = offset
        if self.source != SEVERAL:
            return self.model_copy(update=updates.get(self.source))
        topics = {
            name: own.model_copy(update=updates.get(name)) for name, own in self.topics.items()
        }
        return self.model_copy(update={"topics": topics})


class Relay(Model):
    era: str
    """Names this spell of screening. Digests and group offsets of any other are void."""
    digests: Cursor | None = None
    """Where to go on reading them."""
    taken: int = 0
    """A digest that ends before this offset has been counted."""


class RowChanges(NamedTuple):
    """What some records of change streams have done, beside bringing documents."""

    texts: Sequence[tuple[int, int | None]] = ()
    """The hashes of a row and of its last text, or None if that is unknown. The latest is last."""
    deleted: Sequence[tuple[str, str]] = ()
    """Document ids, each with its topic."""
    counts: Mapping[str, int] = {}
    """Of the records that brought no document: "unchanged" and "deleted"."""


class Outgoing(NamedTuple):
    """A message that waits in the outbox."""

    number: int
    output: Output
    key: str
    body: bytes


class Rejected(NamedTuple):
    """An unusable record, with all that is needed to try it again."""

    input: Input
    reason: str
    detail: str
    rejected_at: float
    source: str
    epoch: int
    partition: int
    offset: int
    time: float
    history: bool
    """It was there at the first start, and raises no alert."""
    key: bytes | None
    value: bytes


class Replayed(Model):
    used: int
    unusable: int
    """They stay, under their present reason."""
    reached: int | None
    """Where to go on from; null when none were left to try."""


class Forgotten(Model):
    """What was erased from the state file."""

    sampled: int
    """Documents in the reservoir or in a running audit."""
    asked: int
    """Texts that were put to reviewers or had a volunteered label, once for each watch."""
    labels: int
    messages: int
    """Alerts in the inbox, and alerts and requests not yet sent."""
    dead_letters: int


class Count(NamedTuple):
    """Names a running total that survives restarts."""

    name: Literal["dead_letters", "skipped", "empty", "changes"]
    input: Input
    reason: str = ""


class Gap(NamedTuple):
    """Documents that Kafka deleted before they were read."""

    documents_seen: int
    noticed: float
    records: int


class WatchEdit(Model):
    """A change made to a watch over HTTP."""

    watch: Watch | None
    """None if it was removed."""
    configured: Watch | None
    """What the config file said of that name at the time."""


class LabelRow(Model):
    """One verdict, as it is exported and imported."""

    watch: str
    document_id: str
    text: str
    verdict: Verdict
    reviewer: str | None = None
    judged_at: AwareDatetime | None = None
    id: str = Field(min_length=1)
    """A row is on record if its watch has a label of this id for this text."""
    request_id: str | None = None
    """The request that it first answered; null if it was volunteered."""
    watch_revision: int | None = None
    """Says which guidance the reviewer saw."""
    definition: int | None = None
    """The watch's."""


class LabelOrigin(Model):
    """What the engine does not keep of an imported row, so that it can be exported whole."""

    document_id: str
    request_id: str | None
    watch_revision: int | None


class EncoderStatus(Model):
    """How well the encoder keeps up with the stream."""

    name: str
    documents_per_second: float
    """What this machine can encode, as measured on the latest arrivals or else at the start."""
    behind: bool
    """It has been busy for nearly all of the last minute, and records still wait."""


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
    empty: dict[Input, int] = Field(default={})
    """Records with a blank text."""
    """Offsets that Kafka deleted before they were read."""
    changes: dict[str, int] = Field(default={})
    """Records of change streams that brought no document: "unchanged" and "deleted"."""
    recall_targets: dict[str, float] = Field(default={})
    """By watch, for those that have one."""
    unsent_messages: int
    jobs_pending: int
    worker_restarts: int
    encoder: EncoderStatus | None = None
    machine_endpoint: EndpointStatus | None = None
    destinations: list[DestinationStatus] = Field(default=[])
