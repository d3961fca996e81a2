"""What goes into the engine."""

from collections.abc import Mapping
from typing import Any, NamedTuple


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
