import numpy as np
import pytest

from scalstream import Audit
from scalstream.scal.conclusion import check_goal, conclude
from scalstream.scal.schedule import label_count
from tests.scal.synthetic import QUERY, Labelled, finished, holds, labelled

DATA = labelled(4000, 0.05)


@pytest.fixture(scope="module")
def audit():
    corpus = DATA.corpus()
    return finished(corpus, DATA.review), corpus


def quality(result, data):
    flagged = result.classifier.classify(data.texts)
    caught = (flagged & data.relevant).sum()
    return caught / data.relevant.sum(), caught / flagged.sum()


@pytest.mark.slow
def test_intervals_hold_the_truth_and_recall_meets_its_target():
    new = labelled(30_000, 0.05, seed=100)
    held, recalls, widths = [], [], []
    for seed in range(20):
        data = labelled(3000, 0.05, seed)
        corpus = data.corpus(seed)
        state = finished(corpus, data.review, 15, seed)
        for on_audited, described in ((False, new), (True, data)):
            result = conclude(state, corpus, 0.9, on_audited=on_audited)
            recall, precision = quality(result, described)
            held.append(
                [
                    holds(result.prevalence, data.relevant.mean()),
                    holds(result.recall, recall),
                    holds(result.precision, precision),
                ]
            )
            recalls.append(recall)
            widths.append((result.prevalence.high - result.prevalence.low) / data.relevant.mean())
    assert np.mean(held, axis=0).min() >= 0.85
    assert 0.88 < np.mean(recalls) < 0.95
    assert np.median(widths) < 0.45


def test_targets_order_the_thresholds(audit):
    best_f1, usual, high = (conclude(*audit, target) for target in ("f1", 0.9, 0.98))
    confident = conclude(*audit, 0.9, confident=True)
    assert best_f1.classifier.threshold > usual.classifier.threshold > high.classifier.threshold
    assert confident.recall.low >= 0.9 > usual.recall.low
    new = labelled(20_000, 0.05, seed=1)
    f1 = [2 / sum(1 / part for part in quality(result, new)) for result in (best_f1, usual)]
    assert f1[0] > f1[1]


@pytest.mark.parametrize("target", [0.9, "f1"])
def test_the_papers_estimator_is_algorithm_2_worked_by_hand(audit, target):
    state, corpus = audit
    running = np.cumsum(
        [
            sum(a.relevant for a in past.answers) * past.size / len(past.asked)
            for past in state.history
        ]
    )
    consumed = np.cumsum([past.size for past in state.history])
    relevant = 1.05 * running[-1]
    rank = consumed[consumed >= relevant if target == "f1" else running >= 0.9 * relevant][0]

    result = conclude(state, corpus, target, estimator="paper")
    assert result.prevalence.value == pytest.approx(relevant / 4000)
    assert result.details.paper.prevalence == pytest.approx(relevant / 4000)
    assert result.details.paper.threshold_rank == rank
    assert result.classifier.classify(DATA.texts).sum() == rank
    assert conclude(state, corpus, target).details.paper == result.details.paper


@pytest.mark.parametrize("relevant", [True, False])
def test_a_flood_of_copies_costs_one_label_and_is_counted_exactly(relevant):
    spellings = ["t0 t1 t2 t3 t4 flood", "T0  t1 t2 t3 t4 FLOOD\n"] * 1000
    data = Labelled(DATA.texts + spellings, np.append(DATA.relevant, [relevant] * 2000))
    corpus = data.corpus()
    state = finished(corpus, data.review)
    result = conclude(state, corpus, 0.9)
    assert sum(position >= 4000 for position in state.answers) == 1
    assert result.details.labels == label_count(4001, 10)
    assert holds(result.prevalence, data.relevant.mean())
    assert (result.prevalence.high - result.prevalence.low) * 6000 < 200


def test_unanswered_requests_are_missing_rather_than_negative():
    corpus = DATA.corpus()
    state = finished(corpus, lambda at: None if at % 5 < 2 else DATA.review(at), subsample=30)
    result = conclude(state, corpus, 0.9)
    if_none, if_all = result.details.prevalence_if_unanswered
    assert result.details.unanswered == sum(at % 5 < 2 for at in state.answers)
    assert holds(result.prevalence, DATA.relevant.mean())
    assert if_none < result.prevalence.low < result.prevalence.high < if_all
    assert any("went unanswered" in warning for warning in result.warnings)


def test_an_audit_that_nobody_answers_ends_without_figures():
    audit = Audit(DATA.texts, QUERY, subsample=10)
    audit.run(lambda text: None)
    result = audit.result()
    assert (result.prevalence, result.recall, result.precision) == (None, None, None)
    assert result.withheld == "no request was answered"
    assert not any(result.classify(DATA.texts))


@pytest.mark.parametrize("estimator", ["curve", "paper"])
def test_nothing_found_is_capped_and_bounded(estimator):
    corpus = DATA.corpus()
    state = finished(corpus, lambda position: False)
    result = conclude(state, corpus, 0.9, estimator=estimator)
    uniform = state.history[-1]
    assert uniform.uniform
    assert result.details.outcome == "nothing_found"
    assert result.details.labels == label_count(4000, 10)
    assert (result.recall, result.precision, result.prevalence.value) == (None, None, 0)
    assert result.prevalence.high == pytest.approx(3 / len(uniform.asked), rel=0.15)
    assert not result.classifier.classify([QUERY]).any()


@pytest.mark.parametrize("texts", [["t0"], ["t0", "", "...", "w1"], ["t0 t1"] * 50])
def test_a_corpus_that_is_labelled_whole_has_an_exact_prevalence(texts):
    audit = Audit(texts, QUERY)
    audit.run(lambda text: "t0" in text)
    result = audit.result(for_new_texts=True)
    truth = np.mean(["t0" in text for text in texts])
    assert result.prevalence.low == result.prevalence.high == pytest.approx(truth)
    assert any("too few to learn from" in warning for warning in result.warnings)


def test_live_recall_is_that_of_the_decisions_given(audit):
    alerted = np.array(["t0" in text.split() or "t1" in text.split() for text in DATA.texts])
    live = conclude(*audit, 0.9, alerted=alerted).live_recall
    assert holds(live, alerted[DATA.relevant].mean())
    assert live.high < 0.6
    assert conclude(*audit, 0.9).live_recall is None
    with pytest.raises(ValueError, match="as many decisions"):
        conclude(*audit, 0.9, alerted=[True])


def test_corrections_replace_verdicts_but_add_none(audit):
    state, corpus = audit
    before = conclude(state, corpus, 0.9).prevalence
    unasked = dict.fromkeys(set(range(4000)) - state.answers.keys(), True)
    assert conclude(state, corpus, 0.9, corrected=unasked).prevalence == before
    overturned = dict.fromkeys(list(state.answers)[::2], False)
    assert conclude(state, corpus, 0.9, corrected=overturned).prevalence.value < 0.7 * before.value


@pytest.mark.parametrize(
    "goal",
    [
        (90.0,),
        (0.0,),
        (float("nan"),),
        ("0.9",),
        ("f1", True),
        (0.9, True, "paper"),
        (0.9, False, "other"),
    ],
)
def test_an_impossible_goal_is_refused(goal):
    with pytest.raises(ValueError, match=r"must be|needs"):
        check_goal(*goal)
