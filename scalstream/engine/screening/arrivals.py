"""What goes into the engine."""

from typing import NamedTuple

from scalstream.text.document import Document


class Arrival(NamedTuple):
    """A document at its place in the input. Source, partition and offset together never repeat."""

    document: Document
    time: float
    """Seconds since the Unix epoch."""
    offset: int
    partition: int = 0
    source: str = ""
    """Names the topic or file, and changes when its offsets start again."""
