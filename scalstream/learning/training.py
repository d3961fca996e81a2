"""What a refit learns from: a watch's seeds, its labels, and documents presumed not relevant."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scalstream.learning.solver import LinearModel, fit_logistic
from scalstream.text.counts import count_words
from scalstream.text.weights import weigh

PRESUMED = 100


@dataclass(frozen=True)
class TrainingSet:
    seeds: list[str]
    """The query and the examples, which count as relevant."""
    presumed: list[str]
    """Counterexamples, and random documents without a verdict."""
    texts: list[str]
    """Those with a verdict, oldest first."""
    relevant: list[bool]

    def fit(self, idf: NDArray[np.float32]) -> LinearModel:
        rows = weigh(count_words(self.seeds + self.presumed + self.texts), idf)
        relevant = [True] * len(self.seeds) + [False] * len(self.presumed) + self.relevant
        return fit_logistic(rows, relevant)
