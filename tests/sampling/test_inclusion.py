import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scalstream.sampling.inclusion import Inclusion
from scalstream.sampling.ranks import RANK_BINS, RANK_CENTRES, RANK_SHARES

SHARES = st.floats(1e-5, 1)


@settings(derandomize=True, deadline=None)
@given(SHARES)
def test_the_chances_spend_the_label_share(share):
    assert Inclusion.spending(share, 0).by_rank @ RANK_SHARES == pytest.approx(share, rel=0.02)


@settings(derandomize=True, deadline=None)
@given(SHARES, st.floats(0, 1))
def test_everything_has_a_chance_and_the_top_has_the_most(share, floor):
    chances = Inclusion.spending(share, floor).by_rank
    assert (np.diff(chances) >= 0).all()
    assert max(floor, 1e-12) <= chances[0] <= chances[-1] <= 1


def test_the_head_is_labelled_whole_and_below_it_chance_is_inverse_to_rank():
    inclusion = Inclusion.spending(0.03, 0)
    head = inclusion.scale >= RANK_CENTRES
    assert 0 < head.sum() < RANK_BINS
    assert (inclusion.by_rank[head] == 1).all()
    assert (inclusion.by_rank * RANK_CENTRES)[~head] == pytest.approx(inclusion.scale)


def test_no_budget_is_no_chance():
    assert not Inclusion.spending(0, 0).by_rank.any()


@settings(derandomize=True, deadline=None)
@given(
    SHARES,
    st.lists(st.integers(0, 500), min_size=RANK_BINS, max_size=RANK_BINS),
    st.floats(-10, 5000),
)
def test_thinning_meets_the_allowance_as_far_as_the_floor_lets_it(share, counts, allowed):
    arrivals, before = np.array(counts, float), Inclusion.spending(share, share / 10)
    after = before.thinned(arrivals, allowed)
    wanted, spent = arrivals @ before.by_rank, arrivals @ after.by_rank
    assert (before.floor <= after.by_rank).all()
    assert (after.by_rank <= before.by_rank).all()
    assert spent <= max(allowed, arrivals.sum() * before.floor) + 1e-9
    if allowed >= 1:
        assert spent >= 0.8 * min(wanted, allowed)
