"""What is extracted from documents once, for any ranker and any number of watches."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scalstream.learning.embeddings import vectors_of
from scalstream.learning.signals import SignalValues
from scalstream.text.counts import Counts, GrowingCounts, count_and_sign, count_words
from scalstream.text.document import Document, DocumentColumns, column_of
from scalstream.text.minhash import Signatures


@dataclass(frozen=True)
class DocumentFeatures:
    """The words, embeddings and signals of some documents, and their fingerprints."""

    words: Counts
    tag: str
    """Of the encoder that made `vectors`."""
    vectors: NDArray[np.int8]
    signals: list[SignalValues]

    @classmethod
    def beside(cls, words: Counts, documents: Sequence[Document], tag: str) -> "DocumentFeatures":
        """For documents whose words have been counted."""
        return cls(words, tag, vectors_of(documents, tag), column_of(documents, "signals"))

    def __len__(self) -> int:
        return len(self.words)

    @property
    def fingerprints(self) -> NDArray[np.uint64]:
        return self.words.fingerprints

    def select(self, rows: ArrayLike) -> "DocumentFeatures":
        places = np.asarray(rows, np.int64)
        signals = [self.signals[at] for at in places.tolist()]
        return DocumentFeatures(self.words.select(places), self.tag, self.vectors[places], signals)


def features_of(
    documents: Sequence[Document], key: tuple[int, int] = (0, 0), tag: str = ""
) -> DocumentFeatures:
    """Only the fingerprints depend on `key`. Only embeddings with this `tag` are read."""
    words = count_words(column_of(documents, "text"), key)
    return DocumentFeatures.beside(words, documents, tag)


def features_and_signatures(
    documents: Sequence[Document], key: tuple[int, int], tag: str
) -> tuple[DocumentFeatures, Signatures]:
    words, signatures = count_and_sign(column_of(documents, "text"), key)
    return DocumentFeatures.beside(words, documents, tag), signatures


def features_reusing(
    old: DocumentFeatures | None,
    documents: Sequence[Document],
    fingerprints: NDArray[np.uint64],
    key: tuple[int, int],
    tag: str,
) -> DocumentFeatures:
    """`features_of` distinct texts, without tokenising those that `old` holds again."""
    known = old.words if old else count_words([])
    _, held, old_rows = np.intersect1d(fingerprints, known.fingerprints, True, True)
    rows = np.full(len(documents), -1)
    rows[held] = old_rows
    new = np.flatnonzero(rows < 0)
    rows[new] = len(known) + np.arange(len(new))
    fresh = count_words(DocumentColumns.of(documents)[new].texts, key)
    return DocumentFeatures.beside(Counts.concatenate([known, fresh]).select(rows), documents, tag)


class GrowingFeatures:
    """Extracts features chunk by chunk, for more documents than should be in memory at once."""

    def __init__(self, tag: str) -> None:
        self._tag, self._words = tag, GrowingCounts()
        self._vectors: list[NDArray[np.int8]] = []
        self._signals: list[SignalValues] = []

    def __len__(self) -> int:
        return len(self._words)

    def extend(self, documents: Sequence[Document], key: tuple[int, int]) -> None:
        self._words.add(column_of(documents, "text"), key)
        self._vectors.append(vectors_of(documents, self._tag))
        self._signals += column_of(documents, "signals")

    def whole(self) -> DocumentFeatures:
        width = max(chunk.shape[1] for chunk in self._vectors)
        chunks = [np.pad(chunk, ((0, 0), (0, width - chunk.shape[1]))) for chunk in self._vectors]
        return DocumentFeatures(self._words.whole(), self._tag, np.vstack(chunks), self._signals)
