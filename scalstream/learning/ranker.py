"""What the models see of a document. Only `text/` and `learning/` know what that is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from scalstream.learning.online import OnlineModel
from scalstream.text.counts import Counts, GrowingCounts, count_words
from scalstream.text.document import Document
from scalstream.text.rows import Rows
from scalstream.text.weights import dot, inverse_frequency, weigh

DocumentFeatures = Counts
"""What is extracted from documents once, for any ranker. It holds their fingerprints too."""


def features_of(documents: Sequence[Document], key: tuple[int, int] = (0, 0)) -> DocumentFeatures:
    """Only the fingerprints depend on `key`."""
    return count_words([document.text for document in documents], key)


class GrowingFeatures(GrowingCounts):
    """Extracts features chunk by chunk, for more documents than should be in memory at once."""

    def extend(self, documents: Sequence[Document], key: tuple[int, int]) -> None:
        self.add([document.text for document in documents], key)


@dataclass(frozen=True)
class Ranker:
    """Weighs features into the rows that models are trained on, and scores them."""

    idf: NDArray[np.float32]

    @classmethod
    def of(cls, features: DocumentFeatures, chosen: NDArray[np.int64] | None = None) -> "Ranker":
        """For documents like these, or like the chosen ones among them."""
        return cls(inverse_frequency(features, chosen))

    @classmethod
    def unpacked(cls, packed: bytes) -> "Ranker":
        return cls(np.frombuffer(packed, "<f4").astype(np.float32))

    def packed(self) -> bytes:
        return self.idf.astype("<f4").tobytes()

    def rows(self, documents: Sequence[Document]) -> csr_array:
        return self.weigh(features_of(documents))

    def weigh(self, features: DocumentFeatures) -> csr_array:
        return weigh(features, self.idf)

    def lazy_rows(self, features: DocumentFeatures, chosen: NDArray[np.int64]) -> Rows:
        """Rows to score many times over, in no more memory than the features take."""
        return Rows(features, chosen, self.idf)

    def scores(
        self, features: DocumentFeatures, models: Sequence[OnlineModel]
    ) -> NDArray[np.float32]:
        """A row of logits for each model."""
        logits = dot(features, self.idf, [model.weights for model in models])
        logits += np.array([model.intercept for model in models], np.float32)[:, None]
        return logits
