import numpy as np
import pytest
from scipy.special import expit

from scalstream.estimation.posterior import Likelihood, Posterior, interval_of, process_basis


def one_bin(relevant, labelled, offset=-2.0, sd=2.0):
    return Likelihood(*map(np.array, ([offset], [[sd]], [relevant], [labelled])))


@pytest.mark.parametrize(("relevant", "labelled"), [(0, 0), (0, 200), (2.5, 40.5), (300, 1000)])
def test_draws_match_the_posterior_worked_out_on_a_grid(relevant, labelled):
    grid = np.linspace(-8, 8, 20_001)
    chances = expit(-2 + 2 * grid)
    density = np.exp(-(grid**2) / 2) * chances**relevant * (1 - chances) ** (labelled - relevant)
    below = density.cumsum() / density.sum()
    draws = Posterior.fit(one_bin(relevant, labelled)).draw(4000, np.random.default_rng(0))[0]
    reached = np.interp(np.quantile(draws, [0.025, 0.5, 0.975]), grid, below)
    assert reached == pytest.approx([0.025, 0.5, 0.975], abs=0.02)
    assert reached[2] == pytest.approx(0.975, abs=0.01)


def test_intervals_cover_when_the_truth_comes_from_the_prior():
    random, places = np.random.default_rng(0), np.linspace(0, 4, 12)
    basis = process_basis(np.exp(-0.5 * (places[:, None] - places) ** 2))
    held = []
    for _ in range(200):
        chances = expit(-places + basis @ random.standard_normal(basis.shape[1]))
        likelihood = Likelihood(-places, basis, random.binomial(20, chances), np.full(12, 20))
        drawn = expit(-places[:, None] + basis @ Posterior.fit(likelihood).draw(300, random))
        interval = interval_of(drawn.mean(axis=0))
        held.append(interval.low <= chances.mean() <= interval.high)
    assert 0.91 <= np.mean(held) <= 0.99


def test_the_mode_is_found_from_a_prior_that_is_far_off():
    posterior = Posterior.fit(one_bin(900_000, 1_000_000, offset=-30))
    assert expit(-30 + 2 * posterior.mode[0]) == pytest.approx(0.9, abs=1e-3)


def test_a_smooth_process_needs_few_columns():
    places = np.linspace(0, 5, 100)
    covariance = np.exp(-0.5 * (places[:, None] - places) ** 2)
    basis = process_basis(covariance)
    assert basis.shape[1] < 10
    assert basis @ basis.T == pytest.approx(covariance, abs=0.03)


def test_an_interval_ends_on_values_that_were_drawn():
    interval = interval_of(np.arange(11.0))
    assert (interval.low, interval.value, interval.high) == (0, 5, 10)
