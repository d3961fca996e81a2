"""The frozen sample that an audit works on: step 3's U."""

from collections.abc import Sequence
from copy import copy

import numpy as np
from numpy.typing import ArrayLike

from scalstream.learning.ranker import DocumentFeatures, Ranker, features_of
from scalstream.text.document import as_documents


class AuditCorpus:
    """N documents, with their features extracted once.

    An audit ranks and labels distinct texts, so that a flood of copies costs one label and moves
    no other text's rank. The copy with the smallest key stands for its text.

    `keys` are independent uniform numbers, one for each document: a batch's sub-sample is its
    smallest. `seeds` are the query and any example texts, which count as relevant (steps 1, 2).
    """

    def __init__(
        self, texts: Sequence[str] | DocumentFeatures, keys: ArrayLike, seeds: Sequence[str]
    ) -> None:
        given_keys = np.asarray(keys, np.float64)
        if given_keys.shape != (len(texts),):
            raise ValueError(f"{len(texts)} documents need as many keys, not {given_keys.size}")
        if not len(texts):
            raise ValueError("an audit needs at least one document")
        features = features_of(as_documents(texts)) if isinstance(texts, Sequence) else texts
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
        self.rows = self.ranker.lazy_rows(features, self.positions)
        self._seed(seeds)

    def __len__(self) -> int:
        return len(self.text_of)

    def with_seeds(self, seeds: Sequence[str]) -> "AuditCorpus":
        """The same documents for another watch, without copying them."""
        shared = copy(self)
        shared._seed(seeds)
        return shared

    def _seed(self, seeds: Sequence[str]) -> None:
        if isinstance(seeds, str) or not seeds:
            raise ValueError("an audit needs a list of seed texts: the query, and any examples")
        self.seed_rows = self.ranker.rows(as_documents(seeds))
