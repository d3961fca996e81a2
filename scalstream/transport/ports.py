"""What the daemon asks of a transport. Each source and each sink is used by one thread."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from scalstream.store.rows import Cursor, Outgoing

MOST_RECORD_BYTES = 16 << 20


class UnavailableError(OSError):
    """The other end cannot be used just now. Trying again is safe."""


class Received(NamedTuple):
    """One record as a source read it, not yet decoded."""

    value: bytes | None
    """Cut short if `size` is over `MOST_RECORD_BYTES`."""
    size: int
    time: float
    offset: int
    partition: int = 0
    key: bytes | None = None
    topic: str = ""
    problem: tuple[str, str] | None = None
    """A dead letter's reason and detail, if the source knows that the value cannot be read."""


@dataclass(frozen=True)
class Batch:
    """Some records, or none, and where their source stands after them."""

    records: Sequence[Received]
    cursor: Cursor
    watermark: float | None
    """The arrival time that the slowest partition which is not idle has reached."""
    lag: int | None = None
    skipped: int = 0
    """Offsets before these records that were deleted unread."""


class Source(Protocol):
    """Where documents or labels come from."""

    name: str

    def read(self, cursor: Cursor | None) -> Generator[Batch, None, None]:
        """Batches from `cursor` on, about one a second or more, until the source ends.

        May block for as long as a network timeout. After UnavailableError, call it again with the
        last batch's cursor. Any other ValueError or OSError needs a person.
        """

    def acknowledge(self, cursor: Cursor) -> None:
        """All before `cursor` is safely stored. Any thread may call this; it never blocks."""


class Sink(Protocol):
    """Where messages go."""

    def send(self, messages: Sequence[Outgoing]) -> None:
        """Return once all are durable. After UnavailableError, call it again with the same ones."""

    def close(self) -> None: ...
