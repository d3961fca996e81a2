"""What the models see of a document. Only `text/` and `learning/` know what that is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic_core import from_json, to_json

from scalstream.learning.embeddings import Meaning
from scalstream.learning.features import DocumentFeatures, features_of
from scalstream.learning.online import OnlineModel
from scalstream.learning.rows import FeatureRows
from scalstream.learning.signals import SignalScale, scales_of
from scalstream.text.counts import FEATURES
from scalstream.text.document import Document
from scalstream.text.passages import best_passages, typical_size
from scalstream.text.rows import Rows
from scalstream.text.weights import dot, inverse_frequency, weigh

WORDS = "words"
"""The name of a ranker that reads nothing else."""

_MEANING_WEIGHT = 1.0
_SIGNAL_WEIGHT = 0.4
"""Beside the words, whose row has length 1. A heavier feature is penalised less."""
_FEWEST_EMBEDDED = 0.9
_PASSAGE_DISCOUNT = 0.75
"""The best of many passages is partly luck, so only this much of its lead counts."""
_CHUNK = 20_000


@dataclass(frozen=True)
class Ranker:
    """Weighs features into the rows that models are trained on, and scores them."""

    idf: NDArray[np.float32]
    typical_size: int
    """Of a text, in features. It sets the length of a passage."""
    meaning: Meaning | None = None
    signals: tuple[SignalScale, ...] = ()

    @classmethod
    def of(cls, features: DocumentFeatures, chosen: NDArray[np.int64] | None = None) -> "Ranker":
        """For documents like these, or like the chosen ones. It reads meaning if most have one."""
        places = np.arange(len(features)) if chosen is None else chosen
        known = np.intersect1d(places, np.flatnonzero(features.vectors.any(axis=1)))
        reads_meaning = len(known) >= max(_FEWEST_EMBEDDED * len(places), 1)
        return cls(
            inverse_frequency(features.words, chosen),
            typical_size(features.words, chosen),
            Meaning.of(features.tag, features.vectors[known]) if reads_meaning else None,
            scales_of([features.signals[at] for at in places.tolist()]),
        )

    @classmethod
    def unpacked(cls, packed: bytes) -> "Ranker":
        size, meaning, signals = from_json(packed[4 * FEATURES :])
        return cls(
            np.frombuffer(packed, "<f4", FEATURES).astype(np.float32),
            size,
            meaning and Meaning(meaning[0], np.array(meaning[1], np.float32), meaning[2]),
            tuple(SignalScale(**each) for each in signals),
        )

    def packed(self) -> bytes:
        meaning = (own := self.meaning) and (own.tag, own.centre.tolist(), own.scale)
        return self.idf.astype("<f4").tobytes() + to_json(
            [self.typical_size, meaning, self.signals]
        )

    @property
    def tag(self) -> str:
        """Of the encoder whose embeddings it reads."""
        return self.meaning.tag if self.meaning else ""

    @property
    def name(self) -> str:
        """What it reads. Scores under two names are on different scales."""
        meaning = [f"meaning {self.tag}"] if self.meaning else []
        return ", ".join([WORDS, *meaning, *(f"signal {each.name}" for each in self.signals)])

    def features(
        self, documents: Sequence[Document], key: tuple[int, int] = (0, 0)
    ) -> DocumentFeatures:
        return features_of(documents, key, self.tag)

    def rows(self, documents: Sequence[Document]) -> FeatureRows:
        return self.weigh(self.features(documents))

    def weigh(self, features: DocumentFeatures) -> FeatureRows:
        return FeatureRows(weigh(features.words, self.idf), self.dense(features))

    def dense(
        self, features: DocumentFeatures, places: slice | NDArray[np.int64] = slice(None)
    ) -> NDArray[np.float32]:
        """The meaning's columns, and then two for each signal."""
        vectors = features.vectors[places]
        columns = [np.zeros((len(vectors), 0), np.float32)]
        if self.meaning:
            own = vectors if features.tag == self.tag else vectors[:, :0]
            columns.append(np.float32(_MEANING_WEIGHT) * self.meaning.columns(own))
        if self.signals:
            given = [features.signals[at] for at in np.arange(len(features))[places].tolist()]
            columns += [np.float32(_SIGNAL_WEIGHT) * each.columns(given) for each in self.signals]
        return columns[-1] if len(columns) <= 2 else np.hstack(columns)

    def scores(
        self, features: DocumentFeatures, models: Sequence[OnlineModel]
    ) -> NDArray[np.float32]:
        """A row of logits for each model. A long text gains from its best passage."""
        weights = [model.weights for model in models]
        logits = dot(features.words, self.idf, weights)
        long, best = best_passages(features.words, self.idf, weights, self.typical_size)
        logits[:, long] += _PASSAGE_DISCOUNT * (best - logits[:, long]).clip(0)
        logits += np.array([model.intercept for model in models], np.float32)[:, None]
        if models and (self.meaning or self.signals):
            for at in range(0, len(features), _CHUNK):
                dense = self.dense(features, slice(at, at + _CHUNK))
                table = np.array([each[FEATURES : FEATURES + dense.shape[1]] for each in weights])
                logits[:, at : at + _CHUNK] += table @ dense.T
        return logits


class LazyRows:
    """Acts as `FeatureRows` to score many times over, in no more memory than the features take."""

    def __init__(
        self, ranker: Ranker, features: DocumentFeatures, chosen: NDArray[np.int64]
    ) -> None:
        self._ranker, self._features, self._chosen = ranker, features, chosen
        self._words = Rows(features.words, chosen, ranker.idf)

    def __getitem__(self, rows: ArrayLike) -> FeatureRows:
        places = self._chosen[np.asarray(rows, np.intp)]
        return FeatureRows(self._words[rows], self._ranker.dense(self._features, places))

    def __matmul__(self, weights: NDArray[np.float32]) -> NDArray[np.float32]:
        products = self._words @ weights[:FEATURES]
        if self._ranker.meaning or self._ranker.signals:
            for at in range(0, len(products), _CHUNK):
                dense = self._ranker.dense(self._features, self._chosen[at : at + _CHUNK])
                products[at : at + _CHUNK] += dense @ weights[FEATURES : FEATURES + dense.shape[1]]
        return products
