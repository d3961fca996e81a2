"""An audit from start to end, for a reviewer who answers at once."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from scalstream.scal.corpus import AuditCorpus
from scalstream.scal.rounds import next_round
from scalstream.scal.state import Answer, AuditState


def random_keys(documents: int, seed: int) -> Sequence[float]:
    # The spawn key keeps these numbers apart from those that the rounds draw from the same seed.
    entropy = np.random.SeedSequence(seed % 2**64, spawn_key=(1,))
    keys: list[float] = np.random.default_rng(entropy).random(documents).tolist()
    return keys


def audit_states(
    corpus: AuditCorpus, review: Callable[[int], bool | None], subsample: int, seed: int
) -> Iterator[AuditState]:
    """Each state of an audit in turn, ending with the finished one. `review` takes a position."""
    state = AuditState.begin(len(corpus), subsample, seed)
    while not state.finished:
        state = next_round(state, corpus, {at: Answer(review(at)) for at in state.wanted})
        yield state
