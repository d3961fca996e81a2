"""What goes into the engine."""

from collections.abc import Iterable, Mapping
from itertools import repeat
from typing import Any, NamedTuple, TypeVar

Row = TypeVar("Row", bound=tuple[Any, ...])


class Arrival(NamedTuple):
    """One record of the input. Source, partition and offset together must never repeat."""

    id: str
    """The sender's name for it, which is only reported back."""
    text: str
    time: float
    """Seconds since the Unix epoch."""
    offset: int
    partition: int = 0
    source: str = ""
    """Names the topic or file, and changes when its offsets start again."""
    fields: Mapping[str, Any] | None = None
    """JSON values to pass on into alerts and label requests."""


def many(kind: type[Row], *columns: Iterable[Any]) -> list[Row]:
    """Named tuples from all of their columns, at a third of the cost of calling `kind` for each."""
    return list(map(tuple.__new__, repeat(kind), zip(*columns, strict=False)))
