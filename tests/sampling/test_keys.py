import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from scalstream.sampling.keys import Secret

SECRET = Secret(b"secret")
OFFSETS = np.arange(20_000, dtype=np.uint64)
PARTS = st.lists(st.text("a1,\ud800", max_size=3) | st.integers(0, 11), max_size=3)


def test_keys_of_consecutive_offsets_are_uniform_and_unrelated():
    keys = SECRET.keys(OFFSETS, "key", "topic", 0)
    fractions = [SECRET.fraction(number) for number in range(2000)]
    assert 0 <= keys.min() <= keys.max() < 1
    assert stats.kstest(keys, "uniform").pvalue > 0.001
    assert stats.kstest(fractions, "uniform").pvalue > 0.001
    others = (
        np.roll(keys, 1),
        SECRET.keys(OFFSETS, "key", "topic", 1),
        Secret(b"another").keys(OFFSETS, "key", "topic", 0),
    )
    assert all(abs(np.corrcoef(keys, other)[0, 1]) < 0.03 for other in others)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 2**64 - 1), min_size=1, max_size=20))
def test_an_arrival_has_one_key_in_any_batch_and_after_a_restart(offsets):
    together = SECRET.keys(np.array(offsets, np.uint64), "key")
    alone = [Secret(b"secret").keys(np.array([at], np.uint64), "key")[0] for at in offsets]
    assert together.tolist() == alone


@settings(derandomize=True, deadline=None)
@given(PARTS, PARTS)
def test_names_are_equal_only_for_equal_parts(one, other):
    assert (SECRET.name(*one) == SECRET.name(*other)) == (one == other)


def test_parts_cannot_run_into_each_other():
    subjects = [("ab", "c"), ("a", "bc"), ("abc",), (1, 1), (11,), ("11",), ("1, 1",)]
    assert len({SECRET.name(*parts) for parts in subjects}) == len(subjects)


@settings(derandomize=True, database=None)
@given(PARTS, st.integers(0, 2**63))
def test_names_for_many_numbers_are_those_for_each(parts, number):
    assert SECRET.names(*parts)(number) == SECRET.name(*parts, number)
