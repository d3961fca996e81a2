import numpy as np
import pytest
from scipy.special import logit

from scalstream.estimation.raising import divide
from scalstream.sampling.ranks import RANK_CENTRES

ALLOWANCE = 0.02


def division(chances, judged=1.0):
    ones = np.ones(len(RANK_CENTRES))
    return divide(ALLOWANCE, logit(chances), judged * ones, 0.85 * ones, 0.03 * ones)


def test_scores_keep_an_allowance_that_likely_arrivals_fill():
    common = np.where(RANK_CENTRES < 0.15, 0.95 - RANK_CENTRES, 0.01)
    assert division(common).by_score == pytest.approx(ALLOWANCE)


def test_the_machine_gets_the_allowance_where_scores_are_unsure():
    subtle = np.interp(np.log(RANK_CENTRES), [-8, 0], [0.2, 0.01])
    assert division(subtle).by_score < 0.1 * ALLOWANCE
    assert division(subtle, judged=0).by_score == pytest.approx(ALLOWANCE)
