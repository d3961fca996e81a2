import json
from collections import Counter
from itertools import islice
from urllib.parse import parse_qs, urlsplit

import httpx
import numpy as np
import pytest

from scalstream.messages import Label
from scalstream.offline.context_study.analysis import analyse
from scalstream.offline.context_study.design import assign, design_study
from scalstream.offline.context_study.simulated import simulate
from scalstream.offline.context_study.team import TeamStudy
from scalstream.offline.local_review.store import ReviewStore
from scalstream.offline.simulation.reviewers import PAPER_STRICTNESS, Habits
from scalstream.offline.simulation.synthetic import WATCHES, synthetic_posts
from tests.file_review.commands import read_table, scalstream, serving
from tests.study.designs import plain_design

POSTS = list(islice(synthetic_posts(), 5000))
STUDY = "study", "corpus.jsonl", "--topics", "topics.json", "--out", "out"


def verdicts_by(design, is_relevant):
    """On the known documents, from the sitting and the document's number among them."""
    return {
        (number, place): "relevant" if is_relevant(assignment, nth) else "not_relevant"
        for number, assignment in enumerate(design.assignments)
        for nth, place in enumerate(at for at, e in enumerate(design.batch(assignment)) if e.known)
    }


@pytest.fixture
def files(tmp_path):
    posts = [{"id": post.id, "text": post.text, "topics": list(post.topics)} for post in POSTS]
    (tmp_path / "corpus.jsonl").write_text("\n".join(map(json.dumps, posts)))
    topics = [{"topic": watch.name, "query": watch.query} for watch in WATCHES]
    (tmp_path / "topics.json").write_text(json.dumps(topics))
    return tmp_path


def test_the_same_twelve_sit_at_the_same_places_in_rich_and_poor_batches():
    [topic] = design_study(POSTS, WATCHES, 3, 1, seed=0).topics
    known = [[(at, e) for at, e in enumerate(batch) if e.known] for batch in topic.batches.values()]
    assert known[0] == known[1] == known[2]
    assert Counter(entry.relevant for _, entry in known[0]) == {True: 6, False: 6}
    assert [len({entry.text for entry in batch}) for batch in topic.batches.values()] == [100] * 3
    rich = {name: sum(entry.relevant for entry in batch) for name, batch in topic.batches.items()}
    assert rich["cal"] > 3 * rich["spl"]


def test_nobody_meets_a_topic_or_a_context_twice_and_each_batch_has_three_readers():
    assignments = assign(27, 3, 9, np.random.default_rng(0))
    assert len({(each.reviewer, each.topic) for each in assignments}) == 81
    assert len({(each.reviewer, each.context) for each in assignments}) == 81
    assert set(Counter((each.topic, each.context) for each in assignments).values()) == {3}


@pytest.mark.parametrize(
    ("posts", "reviewers", "batches", "cause"),
    [
        (5000, 4, 1, "multiple of 3"),
        (5000, 3, 3, "from 1 to 2"),
        (150, 3, 1, "200 distinct"),
        (300, 3, 1, "needs 12 relevant"),
    ],
)
def test_a_study_that_cannot_be_had_says_why(posts, reviewers, batches, cause):
    with pytest.raises(ValueError, match=cause):
        design_study(POSTS[:posts], WATCHES, reviewers, batches, seed=0)


def test_the_tests_agree_with_a_case_worked_by_hand_and_a_skip_drops_its_pair():
    design = plain_design(reviewers=6)
    verdicts = verdicts_by(
        design, lambda assignment, nth: nth < (8 if assignment.context == "spl" else 6)
    )
    findings = analyse(design, verdicts)
    assert [result.rate.value for result in findings.contexts.values()] == pytest.approx(
        [6 / 12, 6 / 12, 8 / 12]
    )
    assert findings.effect.p == pytest.approx(2 / 2**6)
    assert findings.contexts["spl"].paper_p == pytest.approx(2 / 2**12)
    assert findings.contexts["sal"].against_cal.p == 1
    skipped = analyse(design, verdicts | {min(verdicts): "skip"})
    assert skipped.block_rates[0] == pytest.approx([5 / 11, 5 / 11, 7 / 11])
    assert analyse(design, dict.fromkeys(verdicts, "skip")) is None


def test_simulated_reviewers_give_the_papers_rates_in_batches_as_rich_as_the_papers():
    design = plain_design(reviewers=150, topics=150)
    findings = analyse(design, simulate(design, Habits(strictness=PAPER_STRICTNESS), seed=0))
    rates = [result.rate.value for result in findings.contexts.values()]
    assert rates == pytest.approx([0.42, 0.54, 0.54], abs=0.03)
    assert findings.effect.p < 0.001


def test_reviewers_who_merely_differ_mislead_the_papers_test_and_not_this_one():
    design, random, false_alarms = plain_design(reviewers=6), np.random.default_rng(0), Counter()
    for _ in range(200):
        bars, doubts = random.uniform(0.15, 0.85, 6), random.random((3, 12))
        findings = analyse(
            design,
            verdicts_by(design, lambda s, n, b=bars, d=doubts: d[s.topic, n] < b[s.reviewer]),
        )
        false_alarms["ours"] += findings.effect.p < 0.05
        false_alarms["paper"] += findings.contexts["spl"].paper_p < 0.05
    assert false_alarms["ours"] <= 10
    assert false_alarms["paper"] > false_alarms["ours"]


def test_a_person_gets_their_own_batches_in_order_and_learns_nothing_of_them(tmp_path):
    design = plain_design(reviewers=3)
    with ReviewStore(tmp_path / "study.db") as store:
        work = TeamStudy(store, design)
        requests = work.lease("reviewer-2", 300, None)
        own = [assignment for assignment in design.assignments if assignment.reviewer == 1]
        assert [r.text for r in requests] == [e.text for each in own for e in design.batch(each)]
        assert not any(name in r.model_dump_json() for r in requests for name in ("cal", "known"))
        with pytest.raises(ValueError, match="their own"):
            work.submit([Label(request_id=requests[0].id, verdict="skip", reviewer="reviewer-1")])
        with pytest.raises(ValueError, match="no reviewer of that name"):
            work.lease("a stranger", 1, None)


def take_part(link):
    """As the page does."""
    given = {name: value for name, [value] in parse_qs(urlsplit(link).fragment).items()}
    headers, who = {"Authorization": f"Bearer {given.pop('token')}"}, given
    with httpx.Client(base_url=link.partition("#")[0], headers=headers, trust_env=False) as client:
        while asked := client.post("api/v1/review/leases", json=who | {"count": 50}).json():
            if not asked["requests"]:
                return
            labels = [
                who | {"request_id": r["id"], "verdict": "relevant"} for r in asked["requests"]
            ]
            client.post("api/v1/labels", json={"labels": labels}).raise_for_status()


@pytest.mark.slow
def test_a_team_stops_resumes_and_sees_no_result_before_the_end(files):
    command = *STUDY, "--reviewers", "3", "--port", "0"
    with serving(files, *command, links=3) as first:
        take_part(first.links[0])
        assert "200 of 600 verdicts" in first.interrupt()
    assert not (files / "out" / "report.html").exists()
    assert "other files or options" in scalstream(files, *command, "--seed", "1").stderr
    with serving(files, *command, links=3) as second:
        for link in second.links[1:]:
            take_part(link)
        assert "100% among random ones. Chance could explain that" in second.finish()
    rows = read_table(files / "out" / "verdicts.csv")
    assert Counter(row["reviewer"] for row in rows) == dict.fromkeys("123", 200)


def test_the_simulated_study_says_that_it_is_one(files):
    done = scalstream(files, *STUDY, "--simulate", "--strictness", "1")
    assert "More than chance" in done.stdout
    assert "reviewers are simulated" in (files / "out" / "report.html").read_text()
