import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit

from scalstream.learning.rows import FeatureRows
from scalstream.learning.solver import fit_logistic


def problem(seed=0, dense_columns=0):
    random = np.random.default_rng(seed)
    dense = random.normal(size=(200, 30)) * (random.random((200, 30)) < 0.2)
    dense[:, ::3] = 0
    relevant = random.random(200) < expit(dense @ random.normal(size=30) - 1)
    words, dense = np.hsplit(dense.astype(np.float32), [30 - dense_columns])
    return FeatureRows(csr_array(words), dense), relevant


@pytest.mark.parametrize("strength", [0.1, 10, 1000])
@pytest.mark.parametrize("dense_columns", [0, 12])
def test_it_finds_the_minimum_that_scipy_finds(strength, dense_columns):
    rows, relevant = problem(0, dense_columns)
    weights = np.random.default_rng(1).uniform(0.5, 3, 200)

    def objective(point):
        logits = rows @ point[:-1] + point[-1]
        return point @ point / 2 + strength * weights @ (
            np.logaddexp(0, logits) - relevant * logits
        )

    model = fit_logistic(rows, relevant, weights, strength)
    best = minimize(objective, np.zeros(31))
    assert objective(np.append(model.all_weights()[:30], model.intercept)) == pytest.approx(
        best.fun, 1e-3
    )
    assert model.score(rows) == pytest.approx(rows @ best.x[:-1] + best.x[-1], abs=0.1)


def test_only_the_columns_in_use_are_kept():
    assert fit_logistic(*problem()).features.tolist() == [n for n in range(30) if n % 3]


@pytest.mark.parametrize("relevant", [True, False])
def test_one_class_alone_gives_a_finite_model(relevant):
    rows, _ = problem()
    scores = fit_logistic(rows, [relevant] * 200).score(rows)
    assert np.isfinite(scores).all()
    assert ((scores > 0) == relevant).all()


def test_without_rows_or_features_it_fits_what_is_left():
    rows, _ = problem()
    assert not fit_logistic(rows[:0], []).score(rows).any()
    model = fit_logistic(
        FeatureRows(csr_array((100, 30)), np.zeros((100, 0))), [True] * 25 + [False] * 75
    )
    assert expit(model.intercept) == pytest.approx(0.25, abs=0.01)


@pytest.mark.parametrize("weights", [[1.0], [-1.0] * 200, [np.nan] * 200])
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match="weights"):
        fit_logistic(*problem(), weights)
