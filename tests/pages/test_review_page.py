import socket
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from scalstream.messages import Label
from scalstream.offline.context_study.team import TeamStudy
from scalstream.offline.file_review.plan import prepare
from scalstream.offline.file_review.review import FileReview
from scalstream.offline.local_review.serving import link, review_app, serving
from scalstream.offline.local_review.store import ReviewStore
from tests.file_review import commands
from tests.pages.checks import HOSTILE, assert_accessible, assert_markup_stayed_text, tab_to
from tests.study.designs import plain_design

TEXTS = [f"stolen card dumps, lot {n}" if n < 4 else f"bread recipe {n}" for n in range(14)]


@pytest.fixture
def review(tmp_path, page):
    """Opens a review of these rows in the page. Returns the job, and its journal."""
    with ReviewStore(tmp_path / "review.db") as store, ExitStack() as servers:

        def start(rows, signed_in=True, **options):
            path = commands.write_table(tmp_path / "posts.csv", rows)
            plan, documents, _ = prepare(
                path, tmp_path / "none", {"query": "stolen cards"} | options
            )
            work = FileReview(store, plan, documents)
            address = servers.enter_context(serving(review_app(work, work.token)))
            page.goto(link(address, work.token, "first") if signed_in else address)
            return work, store

        yield start


def shown(page):
    expect(page.locator("#text")).to_be_visible()
    return page.locator("#text").inner_text()


def judge(page, count):
    for _ in range(count):
        page.keyboard.press("r" if "stolen" in shown(page) else "n")


def test_the_command_from_file_to_report_by_keyboard_with_a_kill_and_a_stop(tmp_path, page):
    commands.write_table(tmp_path / "posts.csv", [["text"], *([text] for text in TEXTS)])
    with socket.create_server(("127.0.0.1", 0)) as free:
        command = "review", "posts.csv", "--port", str(free.getsockname()[1])

    with commands.serving(tmp_path, *command, "--query", "stolen cards") as killed:
        assert "Expect about 14 verdicts" in killed.said
        page.goto(killed.links[0])
        judge(page, 4)
        expect(page.locator("#count")).to_have_text("4 of about 14")
    judge(page, 1)
    expect(page.get_by_role("alert")).to_contain_text("Answers not saved yet: 1")

    with commands.serving(tmp_path, *command) as stopped:
        expect(page.locator("#count")).to_have_text("5 of about 14")
        assert "5 verdicts saved" in stopped.interrupt()

    with commands.serving(tmp_path, *command) as last:
        judge(page, 9)
        expect(page.locator("#idle-title")).to_have_text("All done")
        assert "4 relevant among 14 documents" in last.finish()
    ranked = commands.read_table(tmp_path / "posts.csv.review" / "ranked.csv")
    assert [row["verdict"] for row in ranked] == ["relevant"] * 4 + ["not_relevant"] * 10
    page.goto((tmp_path / "posts.csv.review" / "report.html").as_uri())
    expect(page.get_by_role("heading", level=1)).to_have_text("Review of posts.csv")


def test_skip_and_undo_are_all_kept_with_who_and_when(review, page):
    _, store = review([["text"], *([text] for text in TEXTS)])
    first = shown(page)
    page.keyboard.press("s")
    assert shown(page) != first
    page.keyboard.press("Control+z")
    assert shown(page) == first
    tab_to(page, page.get_by_role("button", name="Not relevant"))
    page.keyboard.press("Enter")
    shown(page)
    page.keyboard.press("u")
    page.keyboard.press("r")
    judge(page, 1)
    expect(page.locator("#count")).to_have_text("2 of about 14")
    labels = store.labels()[:5]
    verdicts = ["skip", "retract", "not_relevant", "retract", "relevant"]
    assert [label.verdict for label in labels] == verdicts
    assert {(label.text, label.reviewer, bool(label.judged_at)) for label in labels} == {
        (first, "first", True)
    }


def test_the_next_document_does_not_wait_for_the_server(review, page):
    review([["text"], *([text] for text in TEXTS)])
    judge(page, 3)
    expect(page.locator("#count")).to_have_text("3 of about 14")
    before = shown(page)
    page.context.set_offline(True)
    judge(page, 1)
    assert shown(page) != before
    page.context.set_offline(False)
    expect(page.locator("#count")).to_have_text("4 of about 14")


def test_markup_stays_text_and_the_browser_refuses_to_parse_any(review, page):
    rows = [["id", "text", HOSTILE], [HOSTILE, HOSTILE, HOSTILE]]
    review(rows, query=HOSTILE, guidance=f"Not {HOSTILE}", show=[HOSTILE])
    assert shown(page) == HOSTILE
    assert page.locator("#fields").inner_text().count(HOSTILE) == 2
    assert_markup_stayed_text(page)
    assert_accessible(page)
    refusal = "() => { try { document.body.innerHTML = '<b>' } catch (e) { return e.name } }"
    assert page.evaluate(refusal) == "TypeError"


def test_long_right_to_left_and_cjk_text_read_well(review, page):
    texts = ["بطاقات مسروقة للبيع", "盗まれたカード情報を販売", "x" * 3000 + "\nline" * 300]
    review([["text"], *([text] for text in texts)])
    page.set_viewport_size({"width": 360, "height": 640})
    starts_at = """node => {
        const first = new Range();
        first.setStart(node.firstChild, 0);
        first.setEnd(node.firstChild, 1);
        return first.getBoundingClientRect().x / innerWidth;
    }"""
    for _ in texts:
        at, text = texts.index(shown(page)), page.locator("#text")
        assert (text.evaluate(starts_at) > 0.5) == (at == 0)
        assert (text.get_attribute("lang") == "ja") == (at == 1)
        assert page.evaluate("() => document.documentElement.scrollWidth <= innerWidth")
        expect(page.get_by_role("button", name="Not relevant")).to_be_in_viewport()
        page.keyboard.press("n")


def test_without_the_link_the_page_asks_for_a_name_and_a_token(review, page):
    work, store = review([["text"], ["stolen cards"]], signed_in=False)
    for label, typed in ("Your name", "runs"), ("Token", "wrong"), ("Token", work.token):
        expect(page.get_by_label(label, exact=True)).to_be_focused()
        if typed == work.token:
            expect(page.get_by_role("dialog")).to_contain_text("not accepted")
            assert_accessible(page)
        page.keyboard.type(typed + "\n")
    shown(page)
    assert not store.labels(), "typing a name must not count as verdicts"
    page.keyboard.press("r")
    expect(page.locator("#idle-title")).to_have_text("All done")
    assert store.labels()[0].reviewer == "runs"


def test_a_change_of_question_is_marked_once(tmp_path, page):
    with ReviewStore(tmp_path / "study.db") as store:
        work, name = TeamStudy(store, plain_design(reviewers=3)), "reviewer-1"
        done = work.seats[name][:99]
        work.submit([Label(request_id=key, verdict="skip", reviewer=name) for key in done])
        with serving(review_app(work, work.token)) as address:
            page.goto(link(address, work.token, name))
            for guidance, marked in ("query 0", False), ("query 1", True), ("query 1", False):
                shown(page)
                expect(page.locator("#guidance")).to_have_text(guidance)
                expect(page.locator("#changed")).to_be_visible(visible=marked)
                page.keyboard.press("n")
