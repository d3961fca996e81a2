"""Recent distinct texts. They set the ranker, and carry ranks from one model to the next."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from scalstream.engine.state.context import Context
from scalstream.engine.state.failures import JobKind
from scalstream.learning.features import DocumentFeatures, features_reusing
from scalstream.learning.ranker import Ranker
from scalstream.text.document import DocumentColumns


@dataclass(frozen=True)
class Background:
    """The texts, their features, and the ranker that suits them."""

    documents: DocumentColumns
    features: DocumentFeatures
    ranker: Ranker


@dataclass(frozen=True)
class BackgroundJob:
    """Makes the rest of a `Background` from its texts."""

    kind: ClassVar[JobKind] = "refit"

    documents: DocumentColumns
    fingerprints: NDArray[np.uint64]
    key: tuple[int, int]
    tag: str

    @classmethod
    def of(
        cls, given: DocumentColumns, fingerprints: NDArray[np.uint64], context: Context
    ) -> "BackgroundJob":
        distinct = np.sort(np.unique(fingerprints, return_index=True)[1])
        key = context.secret.fingerprint_key
        return cls(given[distinct], fingerprints[distinct], key, context.tag)

    def run(self, cache: dict[str, Any]) -> tuple[DocumentFeatures, Ranker]:
        known = cache.get("background")
        features = features_reusing(known, self.documents, self.fingerprints, self.key, self.tag)
        cache["background"] = features
        return features, Ranker.of(features)
