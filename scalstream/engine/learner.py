"""One watch's model, with the ranks and the threshold that must move whenever it does."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from scalstream.learning.online import OnlineModel
from scalstream.learning.solver import LinearModel
from scalstream.sampling.ranks import RankTable, matching_scores
from scalstream.text.counts import Counts, count_words
from scalstream.text.weights import inverse_frequency, weigh

_HIGHEST_SCORE = 1000.0


@dataclass(frozen=True)
class Background:
    """Recent distinct texts. They give the idf, and carry ranks from one model to the next."""

    texts: list[str]
    counts: Counts
    idf: NDArray[np.float32]
    rows: csr_array

    @classmethod
    def of(cls, texts: Sequence[str], fingerprint_key: tuple[int, int]) -> "Background":
        counts = count_words(texts, fingerprint_key)
        distinct = np.sort(np.unique(counts.fingerprints, return_index=True)[1])
        counts = counts.take(distinct)
        idf = inverse_frequency(counts)
        return cls([texts[at] for at in distinct], counts, idf, weigh(counts, idf))


class Learner:
    def __init__(self, fitted: LinearModel, background: Background, alert_rank: float) -> None:
        self.model = OnlineModel.of(fitted)
        self.table = RankTable.of(self.score(background.rows))
        self.threshold = 0.0
        """A score, not a rank, so that a burst of relevant documents passes it whole."""
        self.aim_at(alert_rank)

    def score(self, rows: csr_array) -> NDArray[np.float32]:
        return self.model.score(rows)

    def aim_at(self, alert_rank: float) -> None:
        self.threshold = min(float(self.table.score_at(alert_rank)), _HIGHEST_SCORE)

    def adopt(self, fitted: LinearModel, background: Background, old_rows: csr_array) -> None:
        """`old_rows` are the background's texts under the idf that the present model knows."""
        before = self.score(old_rows)
        self.model = OnlineModel.of(fitted)
        after = self.score(background.rows)
        new_score = matching_scores(before, after)
        self.threshold = float(new_score(np.array([self.threshold]))[0])
        lighter = self.table.documents < len(after) / 2
        self.table = RankTable.of(after) if lighter else self.table.moved(new_score)
