import numpy as np
import pytest

from scalstream.text.counts import FEATURES, count_words
from scalstream.text.rows import Rows
from scalstream.text.weights import dot, inverse_frequency, weigh


def test_a_row_is_damped_frequency_times_idf_at_unit_length():
    counts = count_words(["1 1 1 2"])
    idf = np.ones(FEATURES, np.float32)
    idf[counts.features[1]] = 5
    expected = np.array([1 + np.log(3), 5])
    assert weigh(counts, idf).data == pytest.approx(expected / np.linalg.norm(expected))


def test_a_text_without_tokens_has_an_empty_row():
    counts = count_words(["", "word", "?!"])
    lengths = weigh(counts, inverse_frequency(counts)).power(2).sum(axis=1)
    assert lengths == pytest.approx([0, 1, 0])


def test_a_word_in_every_text_weighs_less_than_one_in_a_few():
    idf = inverse_frequency(count_words(["1 2"] * 20 + ["1"] * 980))
    everywhere, in_a_few = idf[count_words(["1 2"]).features]
    assert 0 < 2 * everywhere < in_a_few


def test_every_weight_is_positive_before_any_text_is_seen():
    assert inverse_frequency(count_words([])).min() > 0


def test_sorting_the_rows_leaves_the_counts_alone():
    counts = count_words(["several words in no order of their hashes"])
    before = counts.features.tolist()
    weigh(counts, inverse_frequency(counts)).sort_indices()
    assert counts.features.tolist() == before != sorted(before)


TEXTS = ["a cat, a hat and a cat", "", "the hat", "?!", "a dog in the hat", "the hat"]


@pytest.mark.parametrize("models", [0, 1, 5, 8, 11])
def test_dot_is_exactly_the_product_of_the_weighed_rows(models):
    counts = count_words([*TEXTS, " ".join(f"word{n}" for n in range(9000))])
    idf = inverse_frequency(counts)
    weights = list(np.random.default_rng(0).random((models, FEATURES), np.float32))
    expected = [(weigh(counts, idf) @ each).tolist() for each in weights]
    assert dot(counts, idf, weights).tolist() == expected
    assert dot(count_words([""]), idf, weights).tolist() == [[0]] * models


def test_rows_act_as_the_weighed_rows_that_were_chosen():
    counts, chosen = count_words(TEXTS), np.array([4, 1, 0, 2])
    idf = inverse_frequency(counts, chosen)
    assert (idf == inverse_frequency(counts.select(chosen))).all()
    rows, expected = Rows(counts, chosen, idf), weigh(counts.select(chosen), idf)
    weights = np.random.default_rng(0).random(FEATURES, np.float32)
    assert rows @ weights == pytest.approx(expected @ weights, rel=1e-5)
    assert (rows[[2, 0]] != expected[[2, 0]]).nnz == 0
