"""A finished audit's labels as a stratified sample of its distinct texts."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scalstream.estimation.posterior import Floats
from scalstream.scal.corpus import AuditCorpus
from scalstream.scal.state import Answer, AuditState


@dataclass(frozen=True)
class Sample:
    """An audit's labels and their weights. Each array has an entry for each distinct text."""

    batches: NDArray[np.int64]
    """The round that consumed it, from 0. Those that none did come last."""
    copies: NDArray[np.int64]
    asked: NDArray[np.bool_]
    labelled: NDArray[np.bool_]
    relevant: NDArray[np.bool_]
    """False if unlabelled."""
    ranked: NDArray[np.bool_]
    """Its batch was chosen by score."""
    design_weights: Floats
    """The texts of its batch that an asked text stands for: B / b, if there are no copies."""
    response_weights: Floats
    """The requests of its batch that a labelled text answers for; 0 if unlabelled."""

    @classmethod
    def of(cls, state: AuditState, corpus: AuditCorpus, answers: Mapping[int, Answer]) -> "Sample":
        count = len(corpus.copies)
        batches = state.batches(count).astype(np.int64) - 1
        batches[batches < 0] = len(state.history)
        relevant = np.zeros(count, bool)
        design, response = np.zeros(count), np.zeros(count)
        for number, past in enumerate(state.history):
            texts = corpus.text_of[past.asked]
            given = [answers[position] for position in past.asked]
            relevant[texts] = [bool(answer.relevant) for answer in given]
            design[texts] = _design_weights(corpus, np.flatnonzero(batches == number), len(texts))
            response[texts] = _response_weights(given)
        ranked = np.array([not past.uniform for past in state.history] + [False])[batches]
        return cls(
            batches, corpus.copies, design > 0, response > 0, relevant, ranked, design, response
        )

    @property
    def weights(self) -> Floats:
        """The texts that a labelled text stands for. They add up to B in each answered batch."""
        others = (self.design_weights - 1) * self.response_weights + self.response_weights - 1
        unlabelled = self.by_batch(~self.labelled)
        scale = unlabelled / self.by_batch(others * self.labelled).clip(1e-12)
        weights: Floats = self.labelled * (1 + others * scale[self.batches])
        return weights

    def by_batch(self, values: Floats | NDArray[np.bool_] | NDArray[np.int64]) -> Floats:
        return np.bincount(self.batches, values).astype(np.float64)


def _design_weights(corpus: AuditCorpus, batch: NDArray[np.int64], asked: int) -> Floats:
    """A text is asked about if any of its copies has a small key, so one with many weighs less."""
    if asked == len(batch):
        return np.ones(asked)
    missed = (1 - corpus.key_shares[batch[asked]]) ** corpus.copies[batch[:asked]]
    odds = (missed / (1 - missed)).clip(1e-12)
    weights: Floats = 1 + (len(batch) - asked) * odds / odds.sum()
    return weights


def _response_weights(answers: list[Answer]) -> Floats:
    """Stored labels always answer, so only fresh answers stand for the unanswered requests."""
    answered = np.array([answer.relevant is not None for answer in answers])
    fresh = ~(np.array([answer.in_hand for answer in answers]) & answered)
    weights: Floats = answered * np.where(fresh, fresh.sum() / max((fresh & answered).sum(), 1), 1)
    return weights
