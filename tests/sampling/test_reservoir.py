from itertools import count

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from scalstream.sampling.reservoir import Reservoir, SampledDocument
from scalstream.sampling.window import SLICES, Slice
from scalstream.text.document import Document

TEXTS = 7


def filled(size, keys_by_slice):
    reservoir, slices, numbers = Reservoir(size), [], count()
    for place, keys in enumerate(keys_by_slice):
        slices.append(piece := Slice(place, 0, 0, 0))
        for key, number in zip(keys, numbers, strict=False):
            if key < piece.cutoff:
                reservoir.add(
                    SampledDocument(number, place, key, number % TEXTS, Document("", ""), (), 0),
                    piece,
                )
    return reservoir, slices


def test_each_arrival_is_equally_likely_whether_its_slice_is_busy_or_quiet():
    random, sizes = np.random.default_rng(0), [400, 10, 100, 5]
    drawn = np.zeros(sum(sizes))
    for _ in range(400):
        reservoir, slices = filled(20 * SLICES, [random.random(size).tolist() for size in sizes])
        drawn[[held.number for held in reservoir.uniform_sample(slices)]] += 1
    by_slice = np.add.reduceat(drawn, np.cumsum([0, *sizes[:-1]]))
    assert drawn.sum() > 400 * 20
    assert stats.chisquare(drawn).pvalue > 0.001
    assert stats.chisquare(by_slice, np.array(sizes) * drawn.mean()).pvalue > 0.001


def test_its_size_is_flat_however_much_arrives():
    for volume in (100, 1000, 20_000):
        reservoir, _ = filled(500, np.random.default_rng(0).random((SLICES, volume)).tolist())
        assert len(reservoir) == 500


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.floats(0, 1, exclude_max=True), unique=True), min_size=1, max_size=4))
def test_the_sample_is_every_arrival_under_one_cutoff(keys_by_slice):
    reservoir, slices = filled(3 * SLICES, keys_by_slice)
    cutoff = min(sorted(keys)[3] if len(keys) > 3 else 1 for keys in keys_by_slice)
    expected = [key for keys in keys_by_slice for key in keys if key < cutoff]
    assert sorted(held.key for held in reservoir.uniform_sample(slices)) == sorted(expected)


def test_evicted_and_dropped_documents_are_no_longer_copies():
    reservoir, (old, new) = filled(20 * SLICES, np.random.default_rng(0).random((2, 90)).tolist())
    assert {held.slice for held in reservoir.drop(old)} == {old.number}
    copies = [(text, held) for text in range(TEXTS) for held in reservoir.copies_of(text)]
    assert len(copies) == len(reservoir) == 20
    assert {held for _, held in copies} == set(reservoir.uniform_sample([new]))
    assert all(held.fingerprint == text for text, held in copies)
