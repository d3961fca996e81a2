"""One watch's model, with the ranks and the threshold that must move whenever it does."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from scalstream.learning.online import OnlineModel
from scalstream.learning.ranker import DocumentFeatures, Ranker, features_of
from scalstream.sampling.ranks import RankTable, matching_scores
from scalstream.text.document import Document

_HIGHEST_SCORE = 1000.0


@dataclass(frozen=True)
class Background:
    """Recent distinct texts. They set the ranker, and carry ranks from one model to the next."""

    documents: list[Document]
    features: DocumentFeatures
    ranker: Ranker

    @classmethod
    def of(
        cls, given: Sequence[Document], fingerprints: NDArray[np.uint64], old: "Background | None"
    ) -> "Background":
        """The features of texts that the old one holds are not extracted again."""
        distinct = np.sort(np.unique(fingerprints, return_index=True)[1])
        documents, fingerprints = [given[at] for at in distinct.tolist()], fingerprints[distinct]
        known = old.features if old else features_of([])
        _, held, old_rows = np.intersect1d(fingerprints, known.fingerprints, True, True)
        rows = np.full(len(documents), -1)
        rows[held] = old_rows
        new = np.flatnonzero(rows < 0)
        rows[new] = len(known) + np.arange(len(new))
        fresh = features_of([documents[at] for at in new.tolist()])
        features = DocumentFeatures.concatenate([known, fresh]).take(rows)
        return cls(documents, replace(features, fingerprints=fingerprints), Ranker.of(features))


class WatchModel:
    """A model with its rank table and threshold. Only the trainer changes it."""

    def __init__(self, online: OnlineModel, background: Background, alert_share: float) -> None:
        self.online = online
        self.table = RankTable.of(background.ranker.scores(background.features, [online])[0])
        self.threshold = 0.0
        """A score, not a rank, so that a burst of relevant documents passes it whole."""
        self.aim_at(alert_share)

    def aim_at(self, alert_share: float) -> None:
        self.threshold = min(float(self.table.score_at(alert_share)), _HIGHEST_SCORE)

    def adopt(
        self, refit: OnlineModel, before: NDArray[np.float32], after: NDArray[np.float32]
    ) -> None:
        """`before` and `after` are the background's scores under this model and the refit."""
        self.online = refit
        new_score = matching_scores(before, after)
        self.threshold = float(new_score(np.array([self.threshold]))[0])
        lighter = self.table.documents < len(after) / 2
        self.table = RankTable.of(after) if lighter else self.table.moved(new_score)
