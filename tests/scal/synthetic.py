"""Synthetic texts that a classifier can rank well, but not perfectly."""

from typing import NamedTuple

import numpy as np

from scalstream.scal.corpus import AuditCorpus
from scalstream.scal.run import audit_states, random_keys

QUERY = "t0 t1 t2"


class Labelled(NamedTuple):
    texts: list[str]
    relevant: np.ndarray

    def corpus(self, seed=0):
        return AuditCorpus(self.texts, random_keys(len(self.texts), seed), [QUERY])

    def review(self, position):
        return bool(self.relevant[position])


def labelled(count, prevalence, seed=0):
    """Relevant texts use the threat's twenty words often, and the others seldom."""
    random = np.random.default_rng(seed)
    relevant = random.random(count) < prevalence
    threatening = random.random((count, 12)) < np.where(relevant, 0.3, 0.02)[:, None]
    words = np.where(
        threatening,
        np.char.add("t", random.integers(20, size=(count, 12)).astype(str)),
        np.char.add("w", random.integers(300, size=(count, 12)).astype(str)),
    )
    return Labelled([" ".join(row) for row in words.tolist()], relevant)


def finished(corpus, review, subsample=10, seed=0):
    *_, state = audit_states(corpus, review, subsample, seed)
    return state


def holds(interval, truth):
    return interval.low - 1e-9 <= truth <= interval.high + 1e-9
