"""Steps 7 to 18 of Algorithm 2, one round a call."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from scalstream.scal.corpus import AuditCorpus
from scalstream.scal.schedule import grown, label_count
from scalstream.scal.state import Answer, AuditState, Round, pack_batches
from scalstream.scal.training import train_for_round, verdicts_by_text


def next_round(state: AuditState, corpus: AuditCorpus, answers: Mapping[int, Answer]) -> AuditState:
    """Take the answers to `state.wanted` (none at first), and choose what to ask next.

    The same arguments always give the same result.
    """
    if state.finished:
        raise ValueError("the audit is finished")
    if len(corpus) != state.documents:
        raise ValueError(f"the audit began on {state.documents} documents, not {len(corpus)}")
    state = _record(state, answers)
    batches = state.batches(len(corpus.copies))
    unseen = np.flatnonzero(batches == 0)
    verdicts = verdicts_by_text(corpus, state.answers)
    found = any(verdicts.values())  # R̂ > 0; step 16's sum itself is left to `conclude`
    if not len(unseen) or (not found and state.history and state.history[-1].uniform):
        return state.model_copy(update={"finished": True})  # step 18

    size = min(state.batch_size, len(unseen))
    # Step 11, as section 6 has it: the whole batch is labelled while R̂ = 0.
    subsample = min(size, state.subsample) if found else size
    uniform_size = 0 if found else _uniform_size(state, len(batches), size)
    if uniform_size:
        batch = asked = unseen[:uniform_size]
    else:
        random = state.random()
        scores = train_for_round(corpus, verdicts, unseen, random).score(corpus.rows)
        batch = unseen[highest(scores[unseen], size, random)]  # step 10
        asked = batch[:subsample]  # step 12: texts are numbered in the order of their keys
    batches[batch] = len(state.history) + 1  # step 15
    chosen = Round(
        size=len(batch), asked=corpus.positions[asked].tolist(), uniform=uniform_size > 0
    )
    return state.model_copy(
        update={
            "history": [*state.history, chosen],
            "packed_batches": pack_batches(batches),
            "texts_left": len(unseen) - len(batch),
            "batch_size": grown(state.batch_size),  # step 17
        }
    )


def highest(
    scores: NDArray[np.float32], count: int, random: np.random.Generator
) -> NDArray[np.int64]:
    """The places of the `count` highest scores, ascending. Chance breaks ties, never the key."""
    lowest_taken = np.partition(scores, -count)[-count]
    above, tied = np.flatnonzero(scores > lowest_taken), np.flatnonzero(scores == lowest_taken)
    return np.sort(np.append(above, random.choice(tied, count - len(above), replace=False)))


def _record(state: AuditState, answers: Mapping[int, Answer]) -> AuditState:
    """Steps 13 and 14. An unanswered request stays in the sub-sample, and is not replaced."""
    if missing := [position for position in state.wanted if position not in answers]:
        raise ValueError(f"no answer for documents {missing[:5]}; Answer(None) means unanswered")
    if not state.history:
        return state
    given = [
        Answer(None if relevant is None else bool(relevant), bool(in_hand))
        for relevant, in_hand in (answers[position] for position in state.wanted)
    ]
    answered = state.history[-1].model_copy(update={"answers": given})
    return state.model_copy(update={"history": [*state.history[:-1], answered]})


def _uniform_size(state: AuditState, texts: int, next_batch: int) -> int:
    """Cap the cost of R̂ = 0: how many texts to draw at random now, or 0 to go on by rank.

    The ranking gets half of the labels that the audit was planned to take. The other half goes
    to a uniform sample, which either finds a relevant text or bounds their prevalence.
    """
    planned = label_count(texts, state.subsample)
    spent = sum(len(past.asked) for past in state.history)
    return planned - spent if spent and spent + next_batch > planned / 2 else 0
