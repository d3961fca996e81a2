"""Weighed features, a row for each document, as models are trained on them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array, vstack

from scalstream.text.counts import FEATURES

MOST_DENSE = 4200
WIDTH = FEATURES + MOST_DENSE
"""A model's weights: those of the words, and then those of the dense features."""


@dataclass(frozen=True)
class FeatureRows:
    """Sparse words, beside the dense features that every document has: meaning and signals."""

    words: csr_array
    dense: NDArray[np.float32]

    def __len__(self) -> int:
        return len(self.dense)

    def __getitem__(self, rows: ArrayLike | slice) -> "FeatureRows":
        places = rows if isinstance(rows, slice) else np.asarray(rows, np.intp)
        return FeatureRows(self.words[places], self.dense[places])

    def __matmul__(self, weights: NDArray[np.float32]) -> NDArray[np.float32]:
        first, width = self.words.shape[1], self.dense.shape[1]
        products: NDArray[np.float32] = self.words @ weights[:first]
        return products + self.dense @ weights[first : first + width] if width else products

    def followed_by(self, others: "FeatureRows") -> "FeatureRows":
        words = vstack([self.words, others.words], format="csr")
        return FeatureRows(words, np.vstack([self.dense, others.dense]))
