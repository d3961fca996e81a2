"""What goes into the engine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scalstream.learning.embeddings import Encoder, embedded
from scalstream.text.columns import Columnar, Objects, from_columns
from scalstream.text.document import Document, DocumentColumns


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


@dataclass(frozen=True, eq=False)
class Arrivals(Columnar[Arrival]):
    """A batch of them."""

    documents: DocumentColumns
    times: NDArray[np.float64]
    offsets: NDArray[np.int64]
    partitions: NDArray[np.int64]
    sources: Objects

    @classmethod
    def of(cls, arrivals: Sequence[Arrival]) -> "Arrivals":
        if isinstance(arrivals, Arrivals):
            return arrivals
        documents, *places = zip(*arrivals, strict=True) if arrivals else [()] * 5
        kinds = np.float64, np.int64, np.int64, object
        return cls(DocumentColumns.of(documents), *map(np.fromiter, places, kinds))

    def rows(self) -> list[Arrival]:
        places = self.times, self.offsets, self.partitions, self.sources
        return from_columns(Arrival, self.documents, *(column.tolist() for column in places))


def with_embeddings(arrivals: Sequence[Arrival], encoder: Encoder | None) -> Arrivals:
    """Each text is encoded here, once for all watches."""
    batch = Arrivals.of(arrivals)
    if encoder is None:
        return batch
    return replace(batch, documents=DocumentColumns.of(embedded(batch.documents.rows(), encoder)))
