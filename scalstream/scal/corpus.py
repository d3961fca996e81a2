"""The frozen sample that an audit works on: step 3's U."""

from collections.abc import Sequence
from copy import copy

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scalstream.learning.embeddings import Encoder, embedded, tag_of
from scalstream.learning.features import DocumentFeatures, features_of
from scalstream.learning.online import OnlineModel
from scalstream.learning.ranker import LazyRows, Ranker
from scalstream.learning.solver import LinearModel
from scalstream.text.document import Document, as_documents

_SCORED_AT_ONCE = 20_000


class AuditCorpus:
    """N documents, with their features extracted once.

    An audit ranks and labels distinct texts, so that a flood of copies costs one label and moves
    no other text's rank. The copy with the smallest key stands for its text.

    `keys` are independent uniform numbers, one for each document: a batch's sub-sample is its
    smallest. `seeds` are the query and any example texts, which count as relevant (steps 1, 2).
    An `encoder` gives its embedding to any text that lacks it.
    """

    def __init__(
        self,
        texts: Sequence[str | Document] | DocumentFeatures,
        keys: ArrayLike,
        seeds: Sequence[str | Document],
        encoder: Encoder | None = None,
    ) -> None:
        given_keys = np.asarray(keys, np.float64)
        if given_keys.shape != (len(texts),):
            raise ValueError(f"{len(texts)} documents need as many keys, not {given_keys.size}")
        if not len(texts):
            raise ValueError("an audit needs at least one document")
        self.encoder = encoder
        if isinstance(texts, Sequence):
            texts = features_of(embedded(as_documents(texts), encoder), tag=tag_of(encoder))
        features = self._features = texts
        by_key = np.argsort(given_keys, kind="stable")
        _, first_copies, groups = np.unique(
            features.fingerprints[by_key], return_index=True, return_inverse=True
        )
        # Texts are numbered in the order of their keys, so a sub-sample is a batch's first texts.
        order = np.argsort(first_copies)

        self.positions = by_key[first_copies[order]]
        """For each text, the document that stands for it."""
        self.key_shares = first_copies[order] / len(texts)
        """For each text, the share of the documents with a smaller key."""
        self.text_of = np.empty(len(texts), np.int64)
        """For each document, its text."""
        self.text_of[by_key] = np.argsort(order)[groups]
        self.copies = np.bincount(self.text_of)
        """For each text, its number of documents."""

        self.ranker = Ranker.of(features, np.sort(self.positions))
        self.rows = LazyRows(self.ranker, features, self.positions)
        self._seed(seeds)

    def __len__(self) -> int:
        return len(self.text_of)

    def scores(self, model: LinearModel, texts: ArrayLike | None = None) -> NDArray[np.float32]:
        """As a classifier scores them, passages too. `rows` is faster, and serves for ranking."""
        chosen = self.positions if texts is None else self.positions[np.asarray(texts, np.intp)]
        chunks = np.array_split(chosen, len(chosen) // _SCORED_AT_ONCE + 1)
        models = [OnlineModel.of(model)]
        return np.hstack([self.ranker.scores(self._features.select(c), models)[0] for c in chunks])

    def with_seeds(self, seeds: Sequence[str | Document]) -> "AuditCorpus":
        """The same documents for another watch, without copying them."""
        shared = copy(self)
        shared._seed(seeds)
        return shared

    def _seed(self, seeds: Sequence[str | Document]) -> None:
        if isinstance(seeds, str) or not seeds:
            raise ValueError("an audit needs a list of seed texts: the query, and any examples")
        self.seed_rows = self.ranker.rows(embedded(as_documents(seeds), self.encoder))
