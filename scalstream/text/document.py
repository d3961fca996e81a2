"""The one type in which a document travels, from decoding to training."""

from collections.abc import Iterable
from itertools import repeat
from typing import Any, NamedTuple, TypeVar

Row = TypeVar("Row", bound=tuple[Any, ...])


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


class DocumentList(list[Document]):
    """Documents for a job. They are pickled by column, which is several times as fast."""

    def __reduce__(self) -> tuple[Any, ...]:
        return from_columns, (Document, *zip(*self, strict=True))


def as_documents(texts: Iterable[str | Document]) -> list[Document]:
    """For texts that come with nothing else, such as a query."""
    return [Document("", text) if isinstance(text, str) else text for text in texts]


def from_columns(kind: type[Row], *columns: Iterable[Any]) -> list[Row]:
    """Named tuples from all of their columns, at a third of the cost of calling `kind` for each."""
    return list(map(tuple.__new__, repeat(kind), zip(*columns, strict=False)))
