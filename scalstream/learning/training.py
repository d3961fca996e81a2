"""What a refit learns from: a watch's seeds, its labels, and documents presumed not relevant."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from scalstream.learning.online import OnlineModel
from scalstream.learning.ranker import Ranker
from scalstream.learning.rows import WIDTH
from scalstream.learning.solver import LinearModel, fit_logistic
from scalstream.text.counts import FEATURES
from scalstream.text.document import Document, DocumentColumns

PRESUMED = 100

_STRENGTH = 15.0
_QUERY_WEIGHT = 5.0
"""Added along the query, whose words still find the kinds that no label has shown yet."""
_QUERY_MEANING_WEIGHT = 2.0
_LIFT_WEIGHT = 0.7
_SHORTEST_HALF_LIFE = 300
_HALF_LIVES = 5
_LIGHTEST = 0.25
_MOST_STEPS = 2000
_ROUGH_PASSES = 10
_ROUGH_INTERCEPT = -2.0
"""Relevant texts are rare, and gradient steps leave the intercept alone."""


@dataclass(frozen=True)
class TrainingSet:
    """The documents of one refit."""

    seeds: list[Document]
    """The query and then the examples, which count as relevant."""
    presumed: list[Document]
    """Counterexamples, and random documents without a verdict."""
    labelled: Sequence[Document]
    """Those with a verdict, oldest first."""
    relevant: list[bool]

    def fit(self, ranker: Ranker) -> LinearModel:
        parts = self.seeds, self.presumed, self.labelled
        rows = ranker.rows(DocumentColumns.joined(list(map(DocumentColumns.of, parts))))
        relevant = np.array([True] * len(self.seeds) + [False] * len(self.presumed) + self.relevant)
        costs = np.append(np.ones(len(relevant) - len(self.labelled)), _fading(len(self.labelled)))
        query = rows[[0]]
        emphasis = _emphasis(rows.words, relevant)
        rows.words.data *= emphasis[rows.words.indices]
        fitted = fit_logistic(rows, relevant, costs, _STRENGTH)
        weights = fitted.weights * emphasis[fitted.features]
        words = np.searchsorted(fitted.features, query.words.indices)
        weights[words] += _QUERY_WEIGHT * query.words.data
        weights[len(weights) - query.dense.size :] += _QUERY_MEANING_WEIGHT * query.dense[0]
        return LinearModel(fitted.features, weights, fitted.intercept)

    def rough_fit(self, ranker: Ranker) -> OnlineModel:
        """For when `fit` fails: the query's weights, and gradient steps on the newer texts."""
        query = ranker.rows(self.seeds[:1]).words
        weights = np.zeros(WIDTH, np.float32)
        weights[query.indices] = _QUERY_WEIGHT * query.data
        rows = ranker.rows([*self.seeds, *self.labelled[-_MOST_STEPS:], *self.presumed])
        relevant = [True] * len(self.seeds) + self.relevant[-_MOST_STEPS:]
        model = OnlineModel(weights, _ROUGH_INTERCEPT)
        for _ in range(_ROUGH_PASSES):
            model = model.updated(rows, relevant + [False] * len(self.presumed))
        return model


def _fading(labels: int) -> NDArray[np.float64]:
    """Streams drift, so older labels weigh less."""
    half_life = max(labels / _HALF_LIVES, _SHORTEST_HALF_LIFE)
    return np.maximum(0.5 ** (np.arange(labels)[::-1] / half_life), _LIGHTEST)


def _emphasis(rows: csr_array, relevant: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Features that favour relevant texts are penalised less (after Wang and Manning, 2012)."""
    features, holding = np.unique(rows[relevant].indices, return_counts=True)
    by_chance = np.bincount(rows.indices, minlength=FEATURES)[features] * relevant.mean()
    lift = (holding + by_chance + 0.5) / (2 * by_chance + 0.5)
    emphasis = np.ones(WIDTH, np.float32)
    emphasis[features] += _LIFT_WEIGHT * np.log(lift).clip(0)
    return emphasis
