from contextlib import contextmanager
from itertools import islice

import pytest

from scalstream.messages import Label
from scalstream.offline.file_review.plan import STATE_NAME, prepare
from scalstream.offline.file_review.results import write_results
from scalstream.offline.file_review.review import FileReview
from scalstream.offline.local_review.leases import LEASE_SECONDS
from scalstream.offline.local_review.store import ReviewStore
from scalstream.offline.simulation.synthetic import synthetic_posts
from scalstream.refusals import NotFoundError
from tests.file_review.commands import read_table, scalstream, write_table

POSTS = list(islice(synthetic_posts(), 1200))
RELEVANT = {post.id for post in POSTS if "stolen-cards" in post.topics}
QUERY = "stolen card data for sale"


@pytest.fixture
def posts(tmp_path):
    return write_table(tmp_path / "posts.csv", [("id", "text"), *(post[:2] for post in POSTS)])


@contextmanager
def opened(path, name="review", clock=float, **options):
    folder = path.parent / name
    plan, documents, _ = prepare(path, folder, {"query": QUERY} | options)
    folder.mkdir(exist_ok=True)
    with ReviewStore(folder / STATE_NAME) as store:
        yield FileReview(store, plan, documents, clock)


def answer(work, request, verdict=None, reviewer="a"):
    verdict = verdict or ("relevant" if request.document_id in RELEVANT else "not_relevant")
    work.submit([Label(request_id=request.id, verdict=verdict, reviewer=reviewer)])


def judge(work, most=10_000):
    seen = []
    while len(seen) < most and (requests := work.lease("a", 1, None)):
        answer(work, requests[0])
        seen.append(requests[0].document_id)
    return seen


def test_a_review_takes_the_verdicts_that_it_promised_and_finds_what_is_there(posts):
    with opened(posts) as work:
        expected = work.progress("a").expected
        assert len(judge(work)) == expected
        results = write_results(work, posts.parent)
    prevalence, rows = results.estimate.prevalence, read_table(results.ranked)
    assert prevalence.low <= len(RELEVANT) / len(POSTS) <= prevalence.high
    assert sorted(row["id"] for row in rows) == sorted(post.id for post in POSTS)
    above = {row["id"] for row in rows if row["above_threshold"] == "yes"}
    assert above == {row["id"] for row in rows[: results.above_threshold]}
    assert len(above & RELEVANT) >= 0.8 * len(RELEVANT)
    assert len(above) < 0.2 * len(POSTS)
    with opened(posts, target="0.3") as work:
        assert work.finished
        assert write_results(work, posts.parent).above_threshold < len(above)


def test_stopping_and_resuming_changes_nothing(posts):
    with opened(posts, "whole") as work:
        seen = judge(work)
        whole = write_results(work, posts.parent).ranked.read_bytes()
    again = []
    for most in (0, 7, 100, 10_000):
        with opened(posts, "parts") as work:
            again += judge(work, most)
    assert sorted(again) == sorted(seen)
    assert write_results(work, posts.parent).ranked.read_bytes() == whole


def test_an_undo_reopens_a_request_of_an_earlier_round_and_the_new_verdict_counts(posts):
    with opened(posts) as work:
        [first] = work.lease("a", 1, None)
        judge(work, 5)
        answer(work, first, "retract")
        assert work.lease("a", 1, None)[0].id == first.id
        answer(work, first, "skip")
        judge(work)
        results = write_results(work, posts.parent)
    verdicts = {row["id"]: row["verdict"] for row in read_table(results.ranked)}
    assert verdicts[first.document_id] == "skip"
    assert results.estimate.audit.unanswered == 1


def test_two_people_get_different_documents_until_a_lease_ends(posts):
    now = [0]
    with opened(posts, clock=lambda: now[0]) as work:
        judge(work, 6)
        now[0] += LEASE_SECONDS + 1
        first, second = ({r.id for r in work.lease(name, 2, None)} for name in "bc")
        assert len(first | second) == 4
        assert not work.lease("d", 2, None)
        now[0] += LEASE_SECONDS + 1
        assert {request.id for request in work.lease("d", 4, None)} == first | second


def test_labels_are_stored_all_or_none_and_once(posts):
    with opened(posts) as work:
        [request] = work.lease("a", 1, None)
        good = Label(id="1", request_id=request.id, verdict="relevant")
        with pytest.raises(NotFoundError):
            work.submit([good, Label(request_id="unknown", verdict="skip")])
        assert work.progress("a").answered == 0
        work.submit([good, Label(request_id=request.id, verdict="retract"), good])
        assert work.progress("a").answered == 0


def test_resuming_refuses_another_query_other_texts_and_a_second_process(posts):
    with opened(posts), pytest.raises(OSError, match="another scalstream is using it"):
        prepare(posts, posts.parent / "review", {})
    with pytest.raises(ValueError, match="began with --query"):
        prepare(posts, posts.parent / "review", {"query": "ransomware"})
    write_table(posts, [("id", "text"), *(post[:2] for post in POSTS[1:])])
    with pytest.raises(ValueError, match="other texts"):
        prepare(posts, posts.parent / "review", {})


def test_the_ranked_file_keeps_every_row_and_column_and_holds_no_formula(tmp_path):
    rows = [("Score", "body"), (1, "=cmd|card"), (2, ""), (3, "bread"), (4, "bread")]
    with opened(write_table(tmp_path / "odd.csv", rows)) as work:
        assert len(judge(work)) == 2
        results = write_results(work, tmp_path)
    ranked = {row["Score"]: row for row in read_table(results.ranked)}
    assert [ranked[key]["body"] for key in "1234"] == ["'=cmd|card", "", "bread", "bread"]
    assert [ranked[key]["verdict"] for key in "234"] == ["", "not_relevant", "not_relevant"]
    assert "scalstream_score" in ranked["1"]
    assert results.above_threshold == 0
    assert "Nothing relevant was found" in results.report.read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["odd.csv", "--query", "x"], "name it with --text. Its columns are 'who', 'what'"),
        (["odd.csv", "--text", "what"], "--query"),
        (["odd.csv", "--query", "x", "--text", "what", "--target", "90"], "between 0 and 1"),
        (["gone.csv", "--query", "x"], "gone.csv: No such file"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing_behind(tmp_path, arguments, cause):
    table = write_table(tmp_path / "odd.csv", [("who", "what"), ("a", "b")])
    done = scalstream(tmp_path, "review", *arguments)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert cause in done.stderr
    assert list(tmp_path.iterdir()) == [table]
