import re
from datetime import UTC, datetime, timedelta

import pytest

from scalstream.messages import Estimate, Interval
from scalstream.report.document import Gain, Truth, render_report
from scalstream.report.words import headline

NOW = datetime(2025, 3, 10, tzinfo=UTC)


def figure(value, low, high):
    return Interval(value=value, low=low, high=high)


def estimate(**changes):
    fields = {
        "id": "a",
        "time": NOW,
        "watch": "cards",
        "watch_revision": 1,
        "kind": "stream",
        "documents_seen": 100_000,
        "documents": 100_000,
        "window_start": NOW - timedelta(days=7),
        "window_end": NOW,
        "prevalence": figure(0.00412, 0.00345, 0.00511),
        "recall": figure(0.88, 0.796, 0.932),
        "precision": figure(0.3, 0.25, 0.35),
    }
    return Estimate(**fields | changes)


@pytest.mark.parametrize(
    ("changes", "sentence"),
    [
        ({}, "About 410 this week, 340 to 520; you were alerted to 88%, 79 to 94."),
        ({"recall": None}, "About 410 this week, 340 to 520."),
        ({"prevalence": None, "withheld": "no labels yet"}, "No estimate: no labels yet."),
        (
            {"recall": None, "window_end": NOW - timedelta(days=3)},
            "About 410 in the last 100,000 documents, 340 to 520.",
        ),
        (
            {"kind": "audit", "prevalence": figure(*[0.00007] * 3), "recall": figure(1, 1, 1)},
            "7 relevant among 100,000 documents; the threshold catches 100%.",
        ),
    ],
)
def test_the_answer_in_a_sentence(changes, sentence):
    assert headline(estimate(**changes), NOW) == sentence


def test_a_recall_that_repeats_the_prior_says_so():
    assert "too few to rely on" in headline(estimate(prior_dominated=True))


def test_users_text_stays_text_and_nothing_is_loaded():
    hostile = '"><script src=//x></script>{{7*7}}'
    page = render_report(
        hostile,
        [estimate(watch=hostile, warnings=[hostile], withheld=hostile), estimate()],
        note=hostile,
        facts={hostile: hostile},
        queries={"cards": hostile},
        gains={hostile: Gain([1, 3], [0, 0])},
    )
    assert "&lt;script src=//x&gt;&lt;/script&gt;{{7*7}}" in page
    assert not re.search(r"<script|<link|<img|url\(|https?:", page)


def test_a_missing_figure_is_a_gap_and_coverage_counts_only_what_can_be_checked():
    recalls = [figure(0.5, 0.4, 0.6), None, figure(0.9, 0.8, 1), figure(0.9, 0.8, 1)]
    history = [
        estimate(id=str(at), documents_seen=1000 * at, recall=recall)
        for at, recall in enumerate(recalls, 1)
    ]
    truths = {e.id: Truth.of(100_000, relevant=400, alerts=0, caught=360) for e in history}
    page = render_report("Replay", history, truths=truths)
    lines = re.findall(r'class="line" d="([^"]+)"', page)
    assert [line.count("M") for line in lines] == [1, 2, 1]
    assert re.findall(r"<dt>(\w+)</dt><dd>(\d of \d)", page) == [
        ("Prevalence", "4 of 4"),
        ("Recall", "2 of 3"),
    ]
