"""A document's meaning, as a sentence encoder gives it and as the document carries it."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from scalstream.text.disguise import undisguised
from scalstream.text.document import Document, column_of

UNIT = 127
"""The length of an encoder's vectors."""
_READ = 2000
"""Characters, which is more than an encoder reads."""
_TAG_LENGTH = 8


class Encoder(Protocol):
    """What a host hands to the engine. It can be pickled, so that jobs can use it."""

    @property
    def name(self) -> str:
        """Never the same for two models."""

    def __call__(self, texts: Sequence[str]) -> list[bytes]:
        """A vector of length `UNIT` for each text, with a signed byte for each dimension."""


def tag_of(encoder: Encoder | None) -> str:
    """Each embedding starts with its encoder's tag, so that two models are never mixed."""
    if encoder is None:
        return ""
    return hashlib.blake2b(encoder.name.encode(), digest_size=_TAG_LENGTH // 2).hexdigest()


def has_embedding(document: Document, tag: str) -> bool:
    return document.embedding is not None and document.embedding.startswith(tag)


def embeddings_of(texts: Sequence[str], encoder: Encoder) -> list[str]:
    """As text, since documents are stored and sent as JSON."""
    distinct, tag = list(dict.fromkeys(texts)), tag_of(encoder)
    vectors = encoder([undisguised(text[:_READ]) for text in distinct])
    packed = (tag + base64.b64encode(v + bytes(-len(v) % 3)).decode() for v in vectors)
    by_text = dict(zip(distinct, packed, strict=True))
    return [by_text[text] for text in texts]


def embedded(documents: Sequence[Document], encoder: Encoder | None) -> list[Document]:
    """The documents, each with this encoder's embedding."""
    if encoder is None:
        return list(documents)
    tag = tag_of(encoder)
    fresh = iter(embeddings_of([d.text for d in documents if not has_embedding(d, tag)], encoder))
    return [d if has_embedding(d, tag) else d._replace(embedding=next(fresh)) for d in documents]


def vectors_of(documents: Sequence[Document], tag: str) -> NDArray[np.int8]:
    """A row for each document, of zeros if it lacks this tag. No columns if all do."""
    embeddings = column_of(documents, "embedding") if tag else []
    places = [at for at, each in enumerate(embeddings) if each and each.startswith(tag)]
    if not places:
        return np.zeros((len(documents), 0), np.int8)
    packed = "".join(embeddings[at][_TAG_LENGTH:] for at in places)
    found = np.frombuffer(base64.b64decode(packed), np.int8).reshape(len(places), -1)
    vectors = np.zeros((len(documents), found.shape[1]), np.int8)
    vectors[places] = found
    return vectors


@dataclass(frozen=True)
class Meaning:
    """Turns one encoder's vectors into features, measured from the stream's usual meaning."""

    tag: str
    centre: NDArray[np.float32]
    scale: float
    """It gives the average document a row of length 1, however alike an encoder's vectors are."""

    @classmethod
    def of(cls, tag: str, vectors: NDArray[np.int8]) -> "Meaning":
        # As if a few unrelated texts had come too, or a first text would be all of the centre.
        centre = (vectors.sum(axis=0, dtype=np.int64) / (len(vectors) + 20)).astype(np.float32)
        return cls(tag, centre, float(max(UNIT**2 - centre @ centre, 1) ** -0.5))

    def columns(self, vectors: NDArray[np.int8]) -> NDArray[np.float32]:
        """Zeros for a document without an embedding."""
        if not vectors.size:
            return np.zeros((len(vectors), len(self.centre)), np.float32)
        columns: NDArray[np.float32] = vectors - self.centre
        columns *= np.float32(self.scale) * vectors.any(axis=1, keepdims=True)
        return columns
