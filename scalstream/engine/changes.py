"""What comes out of the engine: messages to publish, state to store and work to run elsewhere."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from scalstream.messages import Message


class Record(NamedTuple):
    """One piece of the engine's state. A later record of the same kind and key replaces it."""

    kind: str
    key: int
    """From 0 to 2**63 - 1."""
    body: bytes
    """JSON."""


@dataclass(frozen=True)
class Changes:
    """All that has happened since the last `Engine.drain`. Store it in one transaction."""

    messages: list[Message] = field(default_factory=list)
    saved: list[Record] = field(default_factory=list)
    removed: list[tuple[str, int]] = field(default_factory=list)
    """Kinds and keys. None of them is in `saved`, and some may never have been stored."""


class Job(Protocol):
    """Slow work that may run in another process. It and its result can be pickled."""

    def run(self, cache: dict[str, Any]) -> Any:
        """`cache` may outlive the job, to spare the next one some work. It may also be lost."""


class Lacking(NamedTuple):
    """A job's result when it must be sent again, with its documents from this position on."""

    first: int


class LabelRejectedError(ValueError):
    """A label that cannot be used. The engine is unchanged."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
        """A short, stable code."""
