import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scalstream.sampling.ranks import (
    RANK_BINS,
    RANK_EDGES,
    RANK_SHARES,
    RankTable,
    matching_scores,
    rank_bins,
    score_histogram,
)

SCORES = np.random.default_rng(0).normal(-5, 2, 200_000).astype(np.float32)
TABLE = RankTable.of(SCORES)


@pytest.mark.parametrize("rank", [0.5, 0.05, 0.001, 0.0001])
def test_the_score_at_a_rank_is_passed_by_that_share(rank):
    score = float(TABLE.score_at(rank))
    assert np.mean(score <= SCORES) == pytest.approx(rank, rel=0.1)


def test_no_score_claims_a_rank_finer_than_the_table_can_tell():
    assert RankTable.of(SCORES[:100]).score_at(0.001) == np.inf


def test_each_bin_gets_its_share_of_new_arrivals():
    new = np.random.default_rng(1).normal(-5, 2, 200_000).astype(np.float32)
    bins = rank_bins(new, TABLE.score_at(RANK_EDGES[1:-1]))
    shares = np.bincount(bins, minlength=RANK_BINS) / len(new)
    assert RANK_SHARES.sum() == pytest.approx(1)
    assert shares[:12] == pytest.approx(RANK_SHARES[:12], rel=0.15)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e4, 1e4, width=32), min_size=1, max_size=50))
def test_any_scores_are_all_counted_and_a_higher_one_never_ranks_lower(values):
    scores = np.sort(np.array(values, np.float32))
    table = RankTable.of(scores)
    bins = rank_bins(scores, table.score_at(RANK_EDGES[1:-1]))
    assert table.documents == len(scores)
    assert 0 <= bins[0] <= bins[-1] < RANK_BINS
    assert (np.diff(bins) >= 0).all()


def test_old_arrivals_fade():
    table = TABLE
    for _ in range(200):
        table = table.updated(score_histogram(SCORES[:500] + 6), memory=5000)
    assert table.documents == pytest.approx(5000, rel=0.1)
    assert float(table.score_at(0.5)) == pytest.approx(1, abs=0.3)


def test_ranks_carry_over_to_a_model_on_another_scale():
    def rescored(scores):
        return 1.5 * scores + 2

    moved = TABLE.moved(matching_scores(SCORES[:5000], rescored(SCORES[:5000])))
    ranks = [0.5, 0.1, 0.01]
    assert moved.documents == pytest.approx(TABLE.documents)
    assert moved.score_at(ranks) == pytest.approx(rescored(TABLE.score_at(ranks)), abs=0.05)
