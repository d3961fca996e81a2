"""Small versions of benchmarks/scenarios.py. One run shows behaviour; coverage takes them all."""

from functools import cache
from statistics import fmean

import pytest

from benchmarks.scenarios import SCENARIOS, measure, play

pytestmark = pytest.mark.slow

WINDOWS = {"burst": 10_000, "new-kind": 15_000, "no-forerunner": 6000}
SEEDS = {"burst": 2, "no-forerunner": 2}
"""Their figures rest on a few dozen documents."""
WITH_RELEVANT = [name for name in SCENARIOS if name not in ("nothing-there", "very-rare")]


@cache
def measured(name):
    return measure(name, range(SEEDS.get(name, 1)), WINDOWS.get(name, 4000))


@pytest.mark.parametrize("figure", ["prevalence", "recall", "precision", "bound"])
def test_intervals_hold_across_the_scenarios(figure):
    assert fmean(measured(name)[f"{figure}_coverage"] for name in WITH_RELEVANT) >= 0.9


def test_a_burst_is_caught():
    assert measured("burst")["burst_recall"] >= 0.85
    assert measured("burst")["burst_precision"] >= 0.5


def test_a_new_kind_is_noticed_audited_and_learned():
    figures = measured("new-kind")
    assert figures["lowest_recall"] < 0.8
    assert all(figures[step] for step in ("fall_seen", "drift_signal", "early_audit", "recovery"))


def test_an_event_with_no_forerunner_alerts_before_any_verdict():
    figures = measured("no-forerunner")
    assert figures["recall_before_verdicts"] >= 0.2  # most have at most one word of the query
    assert figures["event_recall"] >= 0.85


def test_a_ranker_near_chance_says_so_and_does_not_hide_the_tail():
    assert measured("near-chance")["status_says_so"] >= 0.5
    assert (
        fmean(measured(name)["prevalence_coverage"] for name in ("fat-tail", "near-chance")) > 0.8
    )


def test_a_very_rare_watch_says_that_it_cannot_tell():
    run = play(lambda at: {"known": 0.001}, 0, 30_000, windows=1.5, label_share=0.005)
    assert all(e.prior_dominated and "too few" in e.warnings[0] for e in run.estimates())
    assert fmean(run.figures()["recall_coverage"]) >= 0.8


def test_nothing_there_brings_no_flood_and_no_recall():
    figures = measured("nothing-there")
    assert figures["alert_share"] < 0.01
    assert figures["recall_given"] == 0
    assert 0 < figures["prevalence_at_most"] < 0.1


def test_a_query_that_finds_nothing_does_not_rule_out_what_it_cannot_see():
    run = play(lambda at: {"new": 0.001}, 0, 4000, windows=1.5)
    empty = [e for e in run.estimates() if e.recall is None]
    assert empty
    assert all(e.prevalence.high >= run.card.truth_of(e).prevalence > 0 for e in empty)


@pytest.mark.parametrize("name", ["relevant-flood", "irrelevant-flood"])
def test_a_flood_of_copies_takes_no_extra_labels(name):
    assert measured(name)["label_share"] <= 0.0315
    assert measured(name)["withheld"] <= 0.1


@pytest.mark.parametrize("name", ["unanswered", "late", "slips"])
def test_estimates_and_audits_outlast_peoples_habits(name):
    assert measured(name)["withheld"] <= 0.1
    assert measured(name)["audit_prevalence_coverage"] == 1


def test_an_alert_cap_holds_and_its_cost_is_told():
    figures = measured("alert-cap")
    assert figures["busiest_day_over_cap"] <= 1
    assert figures["recall"] < 0.6
    assert figures["recall_coverage"] >= 0.8
    assert figures["status_says_so"] >= 0.9
