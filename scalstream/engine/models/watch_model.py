"""One watch's model, with the ranks and the threshold that must move whenever it does."""

import numpy as np
from numpy.typing import NDArray

from scalstream.engine.models.background import Background
from scalstream.learning.online import OnlineModel
from scalstream.sampling.ranks import RankTable, matching_scores

_HIGHEST_SCORE = 1000.0
_NEARNESS = 0.2
"""Of the way from a usual document's score to the seeds'."""
_LEAST_LEAD = 1.0


class WatchModel:
    """A model with its rank table and threshold. Only the trainer changes it."""

    def __init__(self, online: OnlineModel, background: Background, alert_share: float) -> None:
        self.online = online
        self.table = RankTable.of(background.ranker.scores(background.features, [online])[0])
        self.threshold = 0.0
        """A score, not a rank, so that a burst of relevant documents passes it whole."""
        self.aim_at(alert_share)
        self.near_seeds = _HIGHEST_SCORE
        """From this score on, a document lies near the query or an example."""

    def anchor(self, seed_scores: NDArray[np.float32]) -> None:
        usual = min(self.online.intercept, float(self.table.score_at(0.5)))
        self.near_seeds = usual + max(
            _NEARNESS * (float(np.median(seed_scores)) - usual), _LEAST_LEAD
        )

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
