"""What an audit ends with."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scalstream.learning.embeddings import Encoder, embedded
from scalstream.learning.features import DocumentFeatures
from scalstream.learning.online import OnlineModel
from scalstream.learning.ranker import Ranker
from scalstream.learning.solver import LinearModel
from scalstream.messages import AuditDetails, Interval
from scalstream.text.document import as_documents


@dataclass(frozen=True)
class Classifier:
    """Section 4's C(d): relevant if the final model's score reaches the threshold."""

    model: LinearModel
    ranker: Ranker
    threshold: float
    """A logit. It is infinite if nothing relevant was found."""
    encoder: Encoder | None = None

    def score(self, texts: Sequence[str]) -> NDArray[np.float32]:
        documents = embedded(as_documents(texts), self.encoder)
        return self.score_features(self.ranker.features(documents))

    def score_features(self, features: DocumentFeatures) -> NDArray[np.float32]:
        scores: NDArray[np.float32] = self.ranker.scores(features, [OnlineModel.of(self.model)])[0]
        return scores

    def classify(self, texts: Sequence[str]) -> NDArray[np.bool_]:
        return self.score(texts) >= self.threshold


@dataclass(frozen=True)
class AuditFigures:
    """What an estimator makes of the labels."""

    threshold: float = float("inf")
    prevalence: Interval | None = None
    recall: Interval | None = None
    precision: Interval | None = None
    live_recall: Interval | None = None


@dataclass(frozen=True)
class AuditOutcome:
    """A finished audit's figures and classifier."""

    prevalence: Interval | None
    recall: Interval | None
    """Of `classifier`, on documents like the audited ones."""
    precision: Interval | None
    live_recall: Interval | None
    """Of the decisions given as `alerted`."""
    details: AuditDetails
    warnings: list[str]
    withheld: str | None
    """Why a figure is None."""
    classifier: Classifier
