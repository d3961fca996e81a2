"""An audit from start to end, for a reviewer who answers at once."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from scalstream.scal.conclusion import check_goal, conclude
from scalstream.scal.corpus import AuditCorpus
from scalstream.scal.paper import Target
from scalstream.scal.result import AuditResult
from scalstream.scal.rounds import next_round
from scalstream.scal.state import Answer, AuditState


def run_audit(
    texts: Sequence[str],
    query: str,
    review: Callable[[str], bool | None],
    *,
    subsample: int = 30,
    target: Target = 0.9,
    seed: int = 0,
) -> AuditResult:
    """Estimate how many texts match the query, and build a classifier for them.

    `review` says whether a text is relevant, or None to skip it. It sees each text at most once.

    >>> texts = [f"ticket {n}: printer jammed" for n in range(980)]
    >>> texts += [f"ticket {n}: ransom note on a locked laptop" for n in range(20)]
    >>> result = run_audit(texts, "ransom note", lambda text: "ransom" in text, subsample=10)
    >>> result.details.labels, round(result.prevalence.value, 2)
    (275, 0.02)
    >>> result.classifier.classify(["ransom note on a locked laptop", "printer jammed"]).tolist()
    [True, False]
    """
    check_goal(target)
    corpus = AuditCorpus(texts, random_keys(len(texts), seed), [query])
    *_, finished = audit_states(corpus, lambda position: review(texts[position]), subsample, seed)
    return conclude(finished, corpus, target)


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
