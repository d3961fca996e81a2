from itertools import count

import numpy as np
import pytest

from scalstream import Audit
from tests.daemon.synthetic import QUERIES, documents

QUERY = QUERIES["cards"]
STREAM = documents(1000)
TEXTS = [each.text for each in STREAM]
RELEVANT = {each.text for each in STREAM if "cards" in each.topics}


def reviewed(audit):
    """The texts that were asked about, in order."""
    asked = []
    audit.run(lambda text: asked.append(text) or text in RELEVANT)
    return asked


@pytest.fixture(scope="module")
def finished():
    audit = Audit(iter(TEXTS), QUERY, subsample=10)
    return audit, reviewed(audit)


def test_it_estimates_and_finds_the_relevant_texts_from_a_sample(finished):
    audit, asked = finished
    result = audit.result()
    found = {text for text, flagged in zip(TEXTS, result.classify(TEXTS), strict=True) if flagged}
    assert result.labels == len(asked) == len(set(asked)) < len(TEXTS) / 3
    assert result.prevalence.low <= len(RELEVANT) / len(TEXTS) <= result.prevalence.high
    assert len(found & RELEVANT) > 0.8 * max(len(RELEVANT), len(found))
    high, low = result.score(["stolen card dumps", "word1 word2"])
    assert 1 >= high > low >= 0
    assert (result.classify([]), result.score([])) == ([], [])


def test_another_target_needs_no_new_verdict(finished):
    audit, _ = finished
    half, most = (sum(audit.result(target).classify(TEXTS)) for target in (0.5, 0.95))
    assert half < most
    assert audit.result("f1", for_new_texts=True).recall.value > 0.7
    with pytest.raises(ValueError, match="target must be a recall between 0 and 1"):
        audit.result(90)


def test_step_by_step_in_any_order_equals_the_callback(finished):
    audit = Audit(TEXTS, QUERY, subsample=10)
    while positions := audit.wanted():
        for position in reversed(positions):
            audit.answer(position, TEXTS[position] not in RELEVANT)
            audit.answer(np.int64(position), np.bool_(TEXTS[position] in RELEVANT))
    assert audit.result() == finished[0].result()


def test_a_callback_that_raises_loses_nothing(finished):
    audit, calls = Audit(TEXTS, QUERY, subsample=10), count()

    def tiring(text):
        if next(calls) == 100:
            raise KeyboardInterrupt
        return text in RELEVANT

    with pytest.raises(KeyboardInterrupt):
        audit.run(tiring)
    with pytest.raises(ValueError, match="not finished"):
        audit.result()
    assert reviewed(audit) == finished[1][100:]


def test_examples_and_the_seed_steer_the_questions(finished):
    assert reviewed(Audit(TEXTS, QUERY, subsample=10, seed=1)) != finished[1]
    [first] = Audit(TEXTS, "nowhere", examples=[TEXTS[7]]).wanted()
    assert first == 7


def test_any_string_is_a_text():
    texts = ["cvv \ud83d", "cvv\0dumps", "", " ", "盗卡"]
    audit = Audit(texts, "cvv \ud83d\0", examples=["\udc00"])
    audit.run(lambda text: b"cvv" in text.encode())
    result = audit.result()
    assert result.prevalence.value == pytest.approx(2 / 5)
    assert result.classify(texts) == [True, True, False, False, False]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: Audit([], QUERY), ValueError, "at least one document"),
        (lambda: Audit("a text", QUERY), TypeError, "texts must be a list"),
        (lambda: Audit({"a", "b"}, QUERY), TypeError, "not set"),
        (lambda: Audit(["a", 1], QUERY), TypeError, r"texts\[1\] must be a str, not int"),
        (lambda: Audit(["a"], " "), ValueError, "query is blank"),
        (lambda: Audit(["a"], None), TypeError, "query must be a str"),
        (lambda: Audit(["a"], QUERY, examples="cvv"), TypeError, "examples must be a list"),
        (lambda: Audit(["a"], QUERY, subsample=0), ValueError, "at least 1"),
        (lambda: Audit(["a"], QUERY, seed="0"), TypeError, "seed must be an int"),
        (lambda: Audit(["a"], QUERY).answer(1, True), ValueError, "does not ask about position 1"),
        (lambda: Audit(["a"], QUERY).answer(True, 0), TypeError, "position must be an int"),
        (lambda: Audit(["a"], QUERY).run(lambda _: "no"), TypeError, "True, False or None"),
        (lambda: Audit(["a"], QUERY).run([True]), TypeError, "review must be a function"),
    ],
)
def test_a_bad_call_is_named(call, error, words):
    with pytest.raises(error, match=words):
        call()
