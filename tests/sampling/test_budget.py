import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scalstream.sampling.budget import Account, Pace, keeping_up
from scalstream.sampling.ranks import RANK_SHARES

PACE = Pace(label_share=0.02, horizon=100, repaid_share=0.25)


@pytest.mark.parametrize("surprise", [0.6, 1, 2, 20])
def test_spending_follows_the_grants_when_ranks_are_not_as_expected(surprise):
    """`surprise` multiplies the arrivals in the top few per cent, as a burst or a lull would."""
    random, account, spent, steps = np.random.default_rng(0), Account(), 0, 600
    shares = RANK_SHARES * np.where(np.arange(len(RANK_SHARES)) >= 10, surprise, 1)
    for _ in range(steps):
        account.grant(500 * PACE.label_share, PACE)
        arrivals = random.multinomial(500, shares / shares.sum())
        inclusion = account.inclusion(PACE, 0).thinned(arrivals, account.available(PACE))
        labels = random.binomial(arrivals, inclusion.by_rank).sum()
        account.balance, spent = account.balance - labels, spent + labels
        assert account.balance > -PACE.horizon
    assert spent == pytest.approx(steps * 500 * PACE.label_share, rel=0.03)


def test_a_quiet_spell_saves_at_most_one_horizon():
    account = Account()
    for _ in range(50):
        account.grant(PACE.horizon, PACE)
    assert account.balance == PACE.horizon


@settings(derandomize=True, deadline=None)
@given(st.floats(0, 200), st.lists(st.floats(0, 10), max_size=10))
def test_a_loan_is_repaid_from_a_share_of_each_grant_and_nothing_is_lost(loan, grants):
    account = Account(loan=loan)
    for labels in grants:
        account.grant(labels, PACE)
    assert account.loan == pytest.approx(max(loan - PACE.repaid_share * sum(grants), 0), abs=1e-9)
    assert account.balance - account.loan == pytest.approx(sum(grants) - loan, abs=1e-9)


def test_a_backlog_slows_requests_down_and_never_stops_them():
    backlogs = [0, PACE.horizon, *np.geomspace(PACE.horizon, 1e9, 100)]
    speeds = [keeping_up(PACE, backlog) for backlog in backlogs]
    assert speeds[:2] == [1, 1]
    assert speeds == sorted(speeds, reverse=True)
    fresh, swamped = (Account().inclusion(PACE, backlog).by_rank for backlog in (0, 1e9))
    assert 0 < swamped[0] < fresh[0] / 2


def test_an_overdrawn_account_still_gives_everything_a_chance():
    account = Account(balance=-1e6)
    thinned = account.inclusion(PACE, 0).thinned(RANK_SHARES * 500, account.available(PACE))
    assert thinned.by_rank.min() > 0
