"""The one type in which a document travels, from decoding to training."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from scalstream.text.columns import Columnar, Objects, from_columns


class Document(NamedTuple):
    """A text with all that came with it."""

    id: str
    """The sender's name for it, which is only reported back."""
    text: str
    fields: dict[str, Any] | None = None
    """JSON values to pass on into alerts and label requests."""
    signals: dict[str, float] | None = None
    """Numbers that came with it, less the missing ones. None if none were looked for."""
    embedding: str | None = None
    """Its meaning, as `learning/embeddings.py` packs it."""
    attributes: dict[str, str] | None = None
    """By path, the values that segments, rules, weights and `only` read. A missing one is ""."""


@dataclass(frozen=True, eq=False)
class DocumentColumns(Columnar[Document]):
    """Many documents. They are also pickled several times as fast as a list."""

    table: Objects
    """A row for each, and a column for each field of `Document`."""

    @classmethod
    def of(cls, documents: Sequence[Document]) -> "DocumentColumns":
        if isinstance(documents, DocumentColumns):
            return documents
        return cls.made_of(*zip(*documents, strict=True) if documents else [()])

    @classmethod
    def made_of(cls, ids: Sequence[str], *others: Sequence[Any] | None) -> "DocumentColumns":
        """From the first fields of `Document`. None stands for a column of None."""
        table = np.empty((len(ids), len(Document._fields)), object)
        for place, column in enumerate((ids, *others)):
            if column is not None:
                table[:, place] = np.fromiter(column, object, len(ids))
        return cls(table)

    @property
    def ids(self) -> list[str]:
        return self.column("id")

    @property
    def texts(self) -> list[str]:
        return self.column("text")

    def column(self, field: str) -> list[Any]:
        values: list[Any] = self.table[:, Document._fields.index(field)].tolist()
        return values

    def rows(self) -> list[Document]:
        return from_columns(Document, *self.table.T.tolist())


def column_of(documents: Sequence[Document], field: str) -> list[Any]:
    if isinstance(documents, DocumentColumns):
        return documents.column(field)
    return list(map(attrgetter(field), documents))


def as_documents(texts: Iterable[str | Document]) -> list[Document]:
    """For texts that come with nothing else, such as a query."""
    return [Document("", text) if isinstance(text, str) else text for text in texts]
