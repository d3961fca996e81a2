from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from scalstream.messages import Label
from scalstream.offline.context_study.team import TeamStudy
from scalstream.offline.file_review.results import write_results
from scalstream.offline.local_review.serving import link, review_app, serving
from scalstream.offline.local_review.store import ReviewStore
from tests.file_review import commands
from tests.pages.checks import HOSTILE, assert_accessible, assert_markup_stayed_text, tab_to
from tests.pages.reviewing import ROWS, TEXTS, judge, shown
from tests.study.designs import plain_design


def test_the_command_from_file_to_report_with_a_kill_a_stop_and_corrections(tmp_path, page):
    commands.write_table(tmp_path / "posts.csv", ROWS)
    command = "review", "posts.csv", "--encoder", "none"

    def verdicts():
        ranked = commands.read_table(tmp_path / "posts.csv.review" / "ranked.csv")
        return {row["text"]: (row["verdict"], row["above_threshold"]) for row in ranked}

    with commands.serving(tmp_path, *command, "--query", "stolen cards") as killed:
        assert "Expect about 14 verdicts" in killed.said
        page.goto(killed.links[0])
        judge(page, 4)
        expect(page.locator("#count")).to_have_text("4 of about 14")
    judge(page, 1)
    expect(page.get_by_role("alert")).to_contain_text("Answers not saved yet: 1")

    with commands.serving(tmp_path, *command) as second:
        assert second.links == killed.links
        expect(page.locator("#count")).to_have_text("5 of about 14")
        judge(page, 8)
        last = shown(page)
        judge(page, 1)
        expect(page.locator("#idle-title")).to_have_text("All done")
        second.read_until("takes corrections")
        assert "4 relevant among 14 documents" in second.said
        right = verdicts()
        page.keyboard.press("u")
        expect(page.locator("#count")).to_have_text("13 of about 14")
        page.keyboard.press("s")
        second.read_until("takes corrections")
        assert verdicts()[last][0] == "skip"
        second.interrupt()

    # The review is finished and its command has ended, but the tab is still open.
    page.keyboard.press("u")
    expect(page.get_by_role("alert")).to_contain_text("Answers not saved yet: 1")
    port = str(urlsplit(page.url).port)
    with commands.serving(tmp_path, *command, "--port", port) as third:
        expect(page.locator("#count")).to_have_text("13 of about 14")
        page.goto("about:blank")
        assert f"To carry on: scalstream review posts.csv --port {port}" in third.interrupt()

    with commands.serving(tmp_path, *command, "--reopen") as reopened:
        page.goto(reopened.links[0])
        judge(page, 1)
        expect(page.locator("#verdict-rows li")).to_have_count(14)
        page.goto("about:blank")
        assert "scalstream review posts.csv --reopen" in reopened.finish()
    assert verdicts() == right
    ranked = commands.read_table(tmp_path / "posts.csv.review" / "ranked.csv")
    assert [row["verdict"] for row in ranked] == ["relevant"] * 4 + ["not_relevant"] * 10
    page.goto((tmp_path / "posts.csv.review" / "report.html").as_uri())
    expect(page.get_by_role("heading", level=1)).to_have_text("Review of posts.csv")


def test_skip_and_undo_are_all_kept_with_who_and_when(review, page):
    _, store = review(ROWS)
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
    review(ROWS)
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


def test_each_paragraph_runs_the_way_of_most_of_its_words(review, page):
    arabic = "بطاقات مسروقة للبيع"
    texts = {
        arabic: ["rtl"],
        f"VISA {arabic} https://a.example @b @c @d": ["rtl"],
        "كلمة is the Arabic for a word": ["ltr"],
        f"RT {arabic}\n\nThe same in English\nPayPal כרטיסים למכירה": ["rtl", "ltr", "rtl"],
        "盗まれたカード情報を販売": ["ltr"],
        "x" * 3000 + "\nline" * 300: ["ltr"],
    }
    review([["text"], *([text] for text in texts)])
    page.set_viewport_size({"width": 360, "height": 640})
    directions = """node => [...node.childNodes].map((run) => {
        const first = new Range();
        first.setStart(run.firstChild ?? run, 0);
        first.setEnd(run.firstChild ?? run, 1);
        return first.getBoundingClientRect().x > innerWidth / 2 ? "rtl" : "ltr";
    })"""
    for _ in texts:
        shown(page)
        text = page.locator("#text")
        assert text.evaluate(directions) == texts[text.text_content()]
        assert (text.get_attribute("lang") == "ja") == ("カード" in text.text_content())
        assert page.evaluate("() => document.documentElement.scrollWidth <= innerWidth")
        expect(page.get_by_role("button", name="Not relevant")).to_be_in_viewport()
        page.keyboard.press("n")


@pytest.mark.parametrize("size", [(360, 640), (667, 320), (1280, 600)], ids=str)
def test_all_of_a_long_guidance_and_a_long_text_can_be_read(review, page, size):
    page.set_viewport_size({"width": size[0], "height": size[1]})
    review([["text"], ["line\n" * 200]], guidance="Offers of cards count. " * 60)
    shown(page)
    footer = page.locator("footer").bounding_box()["y"]
    assert page.locator("#text").bounding_box()["y"] < footer - 100

    page.evaluate("() => addEventListener('scrollend', () => (window.stoppedAt = scrollY))")
    page.keyboard.press("Space")
    assert footer / 2 < page.wait_for_function("() => window.stoppedAt").json_value() <= footer

    is_whole = "node => node.scrollHeight <= node.clientHeight"
    assert not page.locator("#question-text").evaluate(is_whole)
    page.get_by_role("button", name="Show all the guidance").click()
    assert page.locator("#question-text").evaluate(is_whole)
    page.get_by_role("button", name="Show less").click()
    expect(page.get_by_role("button", name="Show all the guidance")).to_be_visible()


def test_a_verdict_of_a_finished_review_is_changed_and_outranks_the_score(review, page, tmp_path):
    work, _ = review(ROWS)
    judge(page, 14)
    expect(page.locator("#idle-title")).to_have_text("All done")
    page.reload()
    expect(page.locator("#verdict-rows li")).to_have_count(14)
    assert_accessible(page)
    for text, key, words in (TEXTS[9], "r", "relevant"), (TEXTS[0], "n", "not relevant"):
        row = page.locator("#verdict-rows li", has_text=text)
        row.get_by_role("button", name="Judge again").click()
        assert shown(page) == text
        page.keyboard.press(key)
        expect(row.locator(".badge")).to_have_text(words)
    ranked = commands.read_table(write_results(work, tmp_path).ranked)
    assert [row["above_threshold"] for row in ranked] == ["yes"] * 4 + ["no"] * 10
    assert {row["text"] for row in ranked[:4]} == {*TEXTS[1:4], TEXTS[9]}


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
