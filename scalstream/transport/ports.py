"""What the daemon asks of a transport. Each source and each sink is used by one thread."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from scalstream.store.rows import Cursor, Outgoing
from scalstream.text.columns import Columnar, from_columns

MOST_RECORD_BYTES = 16 << 20
BATCH_PROBLEMS = ("damaged_batch", "oversized_batch")
"""The reasons of dead letters whose value is a whole Kafka batch, which no replay could use."""


class UnavailableError(OSError):
    """The other end cannot be used just now. Trying again is safe."""


class ThrottledError(UnavailableError):
    """The other end works, and has asked us to slow down."""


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


_COLUMN_TYPES = (object, np.int64, np.float64, np.int64, np.int64, object, object, object)


@dataclass(frozen=True, eq=False)
class Columns(Columnar[Received]):
    """Records as one array for each field of `Received`, which is made only on demand.

    A number as index gives a `Received`. A slice, a mask or an array of places gives `Columns`.
    """

    values: NDArray[np.object_]
    sizes: NDArray[np.int64]
    times: NDArray[np.float64]
    offsets: NDArray[np.int64]
    partitions: NDArray[np.int64]
    keys: NDArray[np.object_]
    topics: NDArray[np.object_]
    problems: NDArray[np.object_]
    """`problems.nonzero()` finds the records that have one."""

    @classmethod
    def of(cls, records: Sequence[Received]) -> Self:
        if isinstance(records, cls):
            return records
        columns = zip(*records, strict=True) if records else [()] * len(_COLUMN_TYPES)
        return cls(*map(np.fromiter, columns, _COLUMN_TYPES))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return super().joined(parts) if parts else cls.of([])

    def by_time(self) -> "Columns":
        return self[self.times.argsort(kind="stable")]

    def rows(self) -> list[Received]:
        return from_columns(Received, *(column.tolist() for column in self._columns()))


@dataclass(frozen=True)
class Batch:
    """Some records, or none, and where their source stands after them."""

    records: Sequence[Received]
    """In order of time. `Columns.of(records)` costs nothing if the source gave `Columns`."""
    cursor: Cursor
    watermark: float | None
    """The arrival time that the slowest partition which is not idle has reached."""
    lag: int | None = None
    skipped: int = 0
    """Offsets before these records that were deleted unread."""
    problem: str | None = None
    """Why a part of the source cannot be read just now, while the rest can."""
    damaged: Sequence[Received] = ()
    """What the source could not read, and has stepped over. Each has a `problem`."""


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
