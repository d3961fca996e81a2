"""One watch's model, with the ranks and the threshold that must move whenever it does."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from scalstream.learning.online import OnlineModel, scores_under
from scalstream.learning.solver import LinearModel
from scalstream.sampling.ranks import RankTable, matching_scores
from scalstream.text.counts import Counts, count_words
from scalstream.text.weights import inverse_frequency

_HIGHEST_SCORE = 1000.0


@dataclass(frozen=True)
class Background:
    """Recent distinct texts. They give the idf, and carry ranks from one model to the next."""

    texts: list[str]
    counts: Counts
    idf: NDArray[np.float32]

    @classmethod
    def of(
        cls, texts: Sequence[str], fingerprints: NDArray[np.uint64], earlier: "Background | None"
    ) -> "Background":
        """The texts that an earlier one holds are not tokenised again."""
        distinct = np.sort(np.unique(fingerprints, return_index=True)[1])
        texts, fingerprints = [texts[at] for at in distinct.tolist()], fingerprints[distinct]
        old = earlier.counts if earlier else count_words([])
        _, held, old_rows = np.intersect1d(fingerprints, old.fingerprints, True, True)
        rows = np.full(len(texts), -1)
        rows[held] = old_rows
        new = np.flatnonzero(rows < 0)
        rows[new] = len(old) + np.arange(len(new))
        counts = Counts.concatenate([old, count_words([texts[at] for at in new.tolist()])])
        counts = replace(counts.take(rows), fingerprints=fingerprints)
        return cls(texts, counts, inverse_frequency(counts))


class Learner:
    def __init__(self, fitted: LinearModel, background: Background, alert_rank: float) -> None:
        self.model = OnlineModel.of(fitted)
        self.table = RankTable.of(self.score(background.counts, background.idf))
        self.threshold = 0.0
        """A score, not a rank, so that a burst of relevant documents passes it whole."""
        self.aim_at(alert_rank)

    def score(self, counts: Counts, idf: NDArray[np.float32]) -> NDArray[np.float32]:
        scores: NDArray[np.float32] = scores_under([self.model], counts, idf)[0]
        return scores

    def aim_at(self, alert_rank: float) -> None:
        self.threshold = min(float(self.table.score_at(alert_rank)), _HIGHEST_SCORE)

    def adopt(
        self, model: OnlineModel, before: NDArray[np.float32], after: NDArray[np.float32]
    ) -> None:
        """`before` and `after` are the background's scores under the present model and this one."""
        self.model = model
        new_score = matching_scores(before, after)
        self.threshold = float(new_score(np.array([self.threshold]))[0])
        lighter = self.table.documents < len(after) / 2
        self.table = RankTable.of(after) if lighter else self.table.moved(new_score)
