import numpy as np
import pytest

from scalstream.scal.conclusion import conclude
from scalstream.scal.corpus import AuditCorpus
from scalstream.scal.rounds import highest, next_round
from scalstream.scal.run import audit_states, random_keys
from scalstream.scal.schedule import label_count
from scalstream.scal.state import Answer, AuditState
from tests.scal.synthetic import QUERY, finished, labelled

DATA = labelled(2000, 0.05)


def test_saving_and_loading_after_every_round_changes_nothing():
    straight = finished(DATA.corpus(), DATA.review)
    state = AuditState.begin(2000, 10, 0)
    corpus = DATA.corpus()
    while not state.finished:
        if state.rounds_done == 20:
            corpus = DATA.corpus()  # as after a restart
        answers = {position: Answer(DATA.review(position)) for position in state.wanted}
        state = AuditState.model_validate_json(next_round(state, corpus, answers).model_dump_json())
    assert state == straight
    resumed, expected = conclude(state, corpus, 0.9), conclude(straight, DATA.corpus(), 0.9)
    assert (resumed.prevalence, resumed.recall) == (expected.prevalence, expected.recall)
    assert resumed.classifier.threshold == expected.classifier.threshold


def test_a_subsample_is_the_smallest_keys_of_its_batch_even_if_unanswered():
    corpus, keys = DATA.corpus(), np.array(random_keys(2000, 0))
    state = finished(corpus, lambda at: None if at % 3 == 0 else DATA.review(at))
    batches = state.batches(len(corpus.copies))[corpus.text_of]
    found = False
    for number, past in enumerate(state.history, 1):
        batch = np.flatnonzero(batches == number)
        size = 10 if found else len(batch)
        assert past.asked == batch[np.argsort(keys[batch])][:size].tolist()
        found |= any(answer.relevant for answer in past.answers)
    assert len(state.answers) == label_count(2000, 10)


def test_whole_batches_are_labelled_until_something_relevant_is_found():
    asked = []

    def review(position):
        asked.append(position)
        return len(asked) > 30

    history = finished(DATA.corpus(), review, subsample=5).history
    assert [len(past.asked) for past in history[:10]] == [1, 2, 3, 4, 5, 6, 7, 8, 5, 5]


def test_a_query_that_leads_astray_is_rescued_by_the_uniform_round():
    texts = [f"decoy {n}" for n in range(500)] + [f"other {n}" for n in range(1500)]
    corpus = AuditCorpus(texts, random_keys(2000, 0), ["decoy"])
    asked = []

    def review(position):
        asked.append(position)
        return len(asked) > label_count(2000, 10) / 2 and position % 10 == 0

    state = finished(corpus, review)
    assert sum(past.uniform for past in state.history) == 1
    assert not state.history[-1].uniform
    assert state.texts_left == 0
    assert len(asked) < 2 * label_count(2000, 10)
    assert conclude(state, corpus, 0.9).details.outcome == "complete"


def test_progress_counts_answered_rounds():
    states = list(audit_states(DATA.corpus(), DATA.review, 10, 0))
    assert [state.rounds_done for state in states] == list(range(states[0].rounds + 1))
    assert states[-1].wanted == []


def test_ties_are_not_broken_by_place():
    """Places are in the order of the keys, which must play no part in forming a batch."""
    scores = np.append(np.zeros(1000, np.float32), np.float32(1))
    chosen = highest(scores, 101, np.random.default_rng(0))
    assert len(set(chosen)) == 101
    assert chosen[-1] == 1000
    assert 400 < chosen[:-1].mean() < 600


def test_misuse_is_refused():
    corpus = DATA.corpus()
    first = next_round(AuditState.begin(2000, 10, 0), corpus, {})
    answers = dict.fromkeys(first.wanted, Answer(True))
    with pytest.raises(ValueError, match="no answer for"):
        next_round(first, corpus, {})
    with pytest.raises(ValueError, match="began on 2000 documents"):
        next_round(first, labelled(10, 0.5).corpus(), answers)
    with pytest.raises(ValueError, match="distinct texts"):
        next_round(first, AuditCorpus(["same"] * 2000, range(2000), [QUERY]), answers)
    with pytest.raises(ValueError, match="is finished"):
        next_round(finished(corpus, DATA.review), corpus, {})
    with pytest.raises(ValueError, match="not finished"):
        conclude(first, corpus, 0.9)


@pytest.mark.parametrize(
    ("texts", "keys", "seeds", "complaint"),
    [
        ([], [], ["q"], "at least one document"),
        (["a"], [0.1, 0.2], ["q"], "as many keys"),
        (["a"], [0.1], "q", "list of seed texts"),
        (["a"], [0.1], [], "list of seed texts"),
    ],
)
def test_a_corpus_that_cannot_be_audited_is_refused(texts, keys, seeds, complaint):
    with pytest.raises(ValueError, match=complaint):
        AuditCorpus(texts, keys, seeds)
