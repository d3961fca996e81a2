"""What goes into the engine."""

from collections.abc import Sequence
from typing import NamedTuple

from scalstream.learning.embeddings import Encoder, embedded
from scalstream.text.document import Document


class Arrival(NamedTuple):
    """A document at its place in the input. Source, partition and offset together never repeat."""

    document: Document
    time: float
    """Seconds since the Unix epoch."""
    offset: int
    """Where one record holds many documents, the high bits count them."""
    partition: int = 0
    source: str = ""
    """Names the topic or file, and changes when its offsets start again."""


def with_embeddings(arrivals: Sequence[Arrival], encoder: Encoder | None) -> Sequence[Arrival]:
    """Each text is encoded here, once for all watches."""
    if encoder is None:
        return arrivals
    documents = embedded([arrival.document for arrival in arrivals], encoder)
    return [a._replace(document=new) for a, new in zip(arrivals, documents, strict=True)]
