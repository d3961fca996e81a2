import numpy as np
import pytest

from scalstream.scal.sample import Sample
from scalstream.scal.state import Answer
from tests.scal.synthetic import Labelled, finished, labelled

DATA = labelled(2000, 0.05)


def test_only_fresh_answers_stand_for_unanswered_requests():
    corpus = DATA.corpus()
    state = finished(corpus, DATA.review)
    last = state.history[-2]
    given = [Answer(True, in_hand=True)] * 4 + [Answer(False)] * 2 + [Answer(None)] * 4
    sample = Sample.of(state, corpus, state.answers | dict(zip(last.asked, given, strict=True)))
    expected = np.array([1] * 4 + [3] * 2 + [0] * 4) * last.size / 10
    assert sample.weights[corpus.text_of[last.asked]] == pytest.approx(expected)


def test_a_text_with_many_copies_stands_for_itself_alone():
    """One of its copies is all but sure to have a small key."""
    data = Labelled(DATA.texts + ["w1 w2 w3"] * 1000, np.append(DATA.relevant, [False] * 1000))
    corpus = data.corpus()
    state = finished(corpus, data.review)
    sample = Sample.of(state, corpus, state.answers)
    assert sample.weights[corpus.text_of[-1]] == pytest.approx(1)
    assert sample.by_batch(sample.weights) == pytest.approx([past.size for past in state.history])
