import numpy as np
import pytest
from river import linear_model, optim

from scalstream.learning import online
from scalstream.learning.features import features_of
from scalstream.learning.online import OnlineModel
from scalstream.learning.ranker import Ranker
from scalstream.learning.rows import WIDTH
from scalstream.text.document import as_documents
from tests.daemon.synthetic import documents

STREAM = documents(1500)
RANKER = Ranker.of(features_of([each.document for each in STREAM]))
ROWS = RANKER.rows([each.document for each in STREAM])
RELEVANT = ["cards" in each.topics for each in STREAM]
BLANK = OnlineModel(np.zeros(WIDTH, np.float32), intercept=-1.0)


def test_it_learns_to_rank_unseen_texts():
    scores = BLANK.updated(ROWS[:500], RELEVANT[:500]).score(ROWS[500:])
    relevant = np.array(RELEVANT[500:])
    assert relevant[np.argsort(-scores)[: relevant.sum()]].mean() > 0.9


def test_in_any_batches_it_equals_river_holding_every_weight():
    reference = linear_model.LogisticRegression(
        optim.SGD(online._LEARNING_RATE), intercept_init=BLANK.intercept, intercept_lr=0.0
    )
    for at in range(60):
        row = ROWS[[at]].words
        example = dict(zip(row.indices.tolist(), row.data.tolist(), strict=True))
        reference.learn_one(example, RELEVANT[at])
    for size in (1, 20, 60):
        model = BLANK
        for at in range(0, 60, size):
            model = model.updated(ROWS[at : at + size], RELEVANT[at : at + size])
        learned = model.sparse()
        assert np.count_nonzero(model.weights) == len(reference.weights)
        assert learned.all_weights()[list(reference.weights)] == pytest.approx(
            list(reference.weights.values()), abs=1e-5
        )


@pytest.mark.parametrize("relevant", [True, False])
def test_a_label_moves_its_own_words_its_way_and_leaves_the_old_model_alone(relevant):
    updated = BLANK.updated(ROWS[:1], [relevant])
    assert (updated.score(ROWS[:1])[0] > BLANK.intercept) == relevant
    assert set(np.flatnonzero(updated.weights)) == set(ROWS[:1].words.indices)
    assert not BLANK.weights.any()


def test_a_label_that_surprises_is_learned_however_sure_the_model_was():
    sure = OnlineModel(BLANK.weights, intercept=-12.0)
    assert sure.updated(ROWS[:1], [True]).score(ROWS[:1])[0] > -11.9
    assert sure.updated(ROWS[:1], [False]).score(ROWS[:1])[0] == pytest.approx(-12, abs=0.01)


def test_no_labels_or_no_words_change_nothing():
    wordless = RANKER.rows(as_documents(["", "…"]))
    assert not BLANK.updated(ROWS[:0], []).updated(wordless, [True, False]).weights.any()


def test_the_sparse_form_scores_the_same():
    model = BLANK.updated(ROWS[:100], RELEVANT[:100])
    assert model.sparse().score(ROWS) == pytest.approx(model.score(ROWS), abs=1e-5)
    assert (OnlineModel.of(model.sparse()).weights == model.weights).all()
