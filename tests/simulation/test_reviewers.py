from collections import Counter

import numpy as np
import pytest

from scalstream.offline.simulation.reviewers import PAPER_STRICTNESS, Habits, SimulatedReviewer


@pytest.mark.parametrize(("richness", "rate"), [(0.518, 0.42), (0.053, 0.54)])
def test_borderline_documents_fare_as_in_the_paper(richness, rate):
    reviewer = SimulatedReviewer(Habits(strictness=PAPER_STRICTNESS), seed=1)
    random, verdicts = np.random.default_rng(0), []
    for number in range(4000):
        for filler in random.random(20) < richness:
            reviewer.judge(filler, "context")
        verdicts.append(reviewer.judge(0.554, f"known {number}"))
    assert verdicts.count("relevant") / len(verdicts) == pytest.approx(rate, abs=0.02)


def test_slips_skips_and_lags_come_at_their_rates():
    reviewer = SimulatedReviewer(Habits(slip=0.1, skip=0.2, lag=30), seed=1)
    verdicts = Counter(reviewer.judge(False, "text") for _ in range(10_000))
    assert verdicts["skip"] == pytest.approx(2000, rel=0.06)
    assert verdicts["relevant"] == pytest.approx(800, rel=0.1)
    assert np.mean([reviewer.delay() for _ in range(10_000)]) == pytest.approx(30, rel=0.05)


def test_a_seed_gives_the_same_verdicts_whether_or_not_delays_are_drawn():
    first, second = (SimulatedReviewer(Habits(slip=0.5, lag=1), seed=7) for _ in range(2))
    for _ in range(100):
        first.delay()
        assert first.judge(True, "text") == second.judge(True, "text")
