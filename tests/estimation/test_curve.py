"""The curve on synthetic windows, whose every document's relevance is known."""

import numpy as np
import pytest
from scipy.stats import binom

from scalstream.estimation.bound import most_missed
from scalstream.estimation.cells import cells_of
from scalstream.estimation.curve import Curve
from scalstream.estimation.drift import DriftDetector, surprise
from scalstream.estimation.evidence import Evidence, Sightings
from scalstream.estimation.figures import draw_relevant, figures_of
from scalstream.estimation.threshold import Expectation, Goal
from scalstream.sampling.inclusion import Inclusion
from scalstream.sampling.ranks import RANK_CENTRES, RANK_EDGES, RankTable, rank_bins

DOCUMENTS = 30_000


def window(seed, label_share=0.05, prevalence=0.02):
    random = np.random.default_rng(seed)
    relevant = random.random(DOCUMENTS) < prevalence
    scores = random.normal(np.where(relevant, 0.5, -5), np.where(relevant, 2.2, 1))
    scores = scores.astype(np.float32)
    table = RankTable.of(scores)
    ranks = rank_bins(scores, table.score_at(RANK_EDGES[1:-1]))
    keyed = np.column_stack([np.arange(DOCUMENTS) % 10, cells_of(ranks, scores, scores > -2)])
    rows, row_of, documents = np.unique(keyed, axis=0, return_inverse=True, return_counts=True)
    chances = Inclusion.spending(label_share, 0.1 * label_share).by_rank[ranks]
    drawn = random.random(DOCUMENTS) < chances
    ones = np.ones(drawn.sum())
    sightings = Sightings(row_of[drawn], np.arange(len(ones)), ones, 0 * ones, ones > 0)
    evidence = Evidence(
        *rows.T, documents.astype(float), sightings, relevant[drawn] * 1.0, chances[drawn]
    )
    return evidence, relevant, scores


def estimated(evidence):
    random, curve = np.random.default_rng(0), Curve.fit(evidence, *evidence.labels)
    chances = curve.chances(curve.draw(300, random))
    return figures_of(evidence, draw_relevant(evidence, chances, random))


def threshold(evidence, scores, goal):
    table, curve = RankTable.of(scores), Curve.fit(evidence, *evidence.labels)
    draws = curve.draw(300, np.random.default_rng(0))
    past, scores = curve.chances(draws), table.score_at(RANK_CENTRES)
    outlook = Expectation.of(evidence, curve, draws, past, scores).aim(goal)
    return table.score_at(outlook.rank), outlook


def test_intervals_hold_the_truth_and_are_narrow():
    """This strains the prior: the head is clean, yet 2% lie deep in the tail."""
    held, widths = [], []
    for seed in range(60):
        evidence, relevant, scores = window(seed)
        figures, alerted = estimated(evidence), scores > -2
        truths = relevant.mean(), alerted[relevant].mean(), relevant[alerted].mean()
        intervals = figures.prevalence, figures.recall, figures.precision
        held.append([i.low <= truth <= i.high for i, truth in zip(intervals, truths, strict=True)])
        widths.append([i.high - i.low for i in intervals])
    assert np.mean(held) >= 0.9
    assert np.mean(held, axis=0).min() >= 0.85
    assert (np.median(widths, axis=0) < [0.008, 0.25, 0.15]).all()


def test_a_window_that_is_labelled_whole_is_known_exactly():
    evidence, relevant, _ = window(0, label_share=1)
    prevalence = estimated(evidence).prevalence
    assert (prevalence.low, prevalence.high) == pytest.approx((relevant.mean(),) * 2)


def test_each_goal_gets_its_own_threshold():
    recalls = {goal: [] for goal in (Goal(0.7, False), Goal(0.9, False), Goal(0.9, True))}
    for seed in range(10):
        evidence, relevant, scores = window(seed)
        for goal, found in recalls.items():
            found.append((scores[relevant] >= threshold(evidence, scores, goal)[0]).mean())
    low, usual, confident = map(np.array, recalls.values())
    assert 0.68 < low.mean() < 0.8
    assert 0.89 < usual.mean() < 0.97
    assert (confident >= 0.9).all()
    assert confident.mean() > usual.mean()


def test_the_f1_goal_comes_near_the_best_threshold():
    evidence, relevant, scores = window(0)

    def f1(cut):
        return 2 * (relevant & (scores >= cut)).sum() / (relevant.sum() + (scores >= cut).sum())

    best = max(map(f1, np.arange(-4, 2, 0.1)))
    assert f1(threshold(evidence, scores, Goal("f1", False))[0]) > best - 0.05


def test_a_cap_lowers_the_expected_recall():
    evidence, relevant, scores = window(0)
    cut, outlook = threshold(evidence, scores, Goal(0.9, False, highest_rank=0.01))
    assert outlook.rank == 0.01 < outlook.rank_for_target
    assert outlook.recall == pytest.approx((scores[relevant] >= cut).mean(), abs=0.1)


@pytest.mark.parametrize(("sampled", "floor"), [(0, 0.004), (3, 0.01), (40, 0.2)])
def test_the_bound_is_where_so_few_misses_become_unlikely(sampled, floor):
    bound = most_missed(sampled, floor, unalerted=10**6)
    assert binom.cdf(sampled, bound + 1, floor) <= 0.05 < binom.cdf(sampled, bound - 1, floor)


def test_drift_fires_when_relevant_documents_begin_to_score_low():
    random, detector = np.random.default_rng(0), DriftDetector()
    usual = random.normal(2, 1.5, 300)
    assert not any(detector.update(surprise(score)) for score in usual)
    restarted = DriftDetector(detector.history)
    assert any(restarted.update(surprise(score)) for score in random.normal(-3, 1, 5))
