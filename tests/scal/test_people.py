"""A small version of `benchmarks.audit_people`."""

import pytest

from benchmarks.audit_people import SCENARIOS, mean_of_trials

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("scenario", ["30% unanswered", "1% wrong"])
def test_an_audits_intervals_hold_with_real_peoples_habits(scenario):
    means = mean_of_trials(SCENARIOS[scenario], count=3000, prevalence=0.02, runs=24)
    assert means.prevalence_held > 0.8
    assert means.live_recall_held > 0.8
    assert abs(means.prevalence_error) < 0.1
    assert means.prevalence_width < 0.6


def test_without_second_opinions_slips_inflate_prevalence():
    people = SCENARIOS["1% wrong, no second opinions"]
    assert mean_of_trials(people, count=3000, prevalence=0.02, runs=3).prevalence_error > 0.2
