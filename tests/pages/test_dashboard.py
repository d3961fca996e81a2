"""The dashboard and the review page, served by the real daemon with tokens."""

import re
import time
from itertools import islice
from queue import Empty, SimpleQueue

import pytest
from playwright.sync_api import expect

from scalstream.config.daemon import Http
from scalstream.config.engine import AuditSettings, Budget, Settings, Watch
from scalstream.daemon.embedded import embedded
from scalstream.messages import Label
from scalstream.offline.simulation.replay import faultless
from scalstream.offline.simulation.synthetic import synthetic_posts
from scalstream.report.words import headline, percent
from tests.pages.checks import HOSTILE, assert_accessible, assert_markup_stayed_text, tab_to

TOKENS = {role: f"{role}-0123456789abcdef" for role in ("reviewer", "viewer", "admin")}
NAME = f"cards & #1 {HOSTILE}"
POSTS = list(islice(synthetic_posts(), 4000))
RELEVANT = {post.id for post in POSTS if "stolen-cards" in post.topics}


def status(daemon, name=NAME):
    return {watch.name: watch for watch in daemon.view.snapshot().engine.watches}[name]


def settings(daemon):
    return {each.watch.name: each.watch for each in daemon.view.watch_settings()}


def wait_until(done, meanwhile=lambda: None):
    deadline = time.monotonic() + 120
    while meanwhile() or not done():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def label_until(daemon, done):
    def label():
        for request in daemon.view.lease("fixture", 100, None):
            verdict = faultless(request.document_id in RELEVANT)
            daemon.view.submit([Label(request_id=request.id, verdict=verdict, reviewer="fixture")])

    wait_until(done, label)


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    """With estimates, alerts, a finished audit and open requests. Markup is everywhere."""
    supplied = SimpleQueue()

    def batches():
        while True:
            try:
                yield supplied.get(timeout=0.2)
            except Empty:
                yield []

    def supply(posts):
        supplied.put([{"id": p.id, "text": f"{p.text} {HOSTILE}", "by": HOSTILE} for p in posts])

    engine = Settings(
        watches=[Watch(name=NAME, query=f"stolen card data for sale {HOSTILE}", guidance=HOSTILE)],
        window=4000,
        estimate_every=None,
        budget=Budget(label_share=0.1, second_opinions=False),
        audit=AuditSettings(every=None, on_drift=False, subsample=5, documents=200),
    )
    http = Http(port=0, tokens=[{"role": role, "token": token} for role, token in TOKENS.items()])
    folder = tmp_path_factory.mktemp("daemon")
    with embedded(engine, batches(), folder, http=http, pass_on=["by"]) as running:

        def settled(seen):
            snapshot = running.view.snapshot()
            return snapshot.engine.documents_seen == seen and not snapshot.jobs_pending

        for seen in range(750, 3751, 750):
            supply(POSTS[seen - 750 : seen])
            label_until(running, lambda seen=seen: settled(seen))
        running.view.start_audit(NAME)
        label_until(running, lambda: status(running).audits_completed)
        supply(POSTS[3750:])
        wait_until(lambda: settled(4000) and status(running).stream_estimate.documents_seen >= 3600)
        yield running


def sign_in(page, daemon, role, path="/"):
    page.goto(f"{daemon.url}{path}#token={TOKENS[role]}")


def press(page, name):
    tab_to(page, page.get_by_role("button", name=name, exact=True))
    page.keyboard.press("Enter")


def type_into(page, label, text):
    tab_to(page, page.get_by_label(label))
    page.keyboard.press("Control+a")
    page.keyboard.insert_text(text)


def test_a_viewer_sees_the_answer_its_plots_and_alerts_with_their_words(daemon, page):
    sign_in(page, daemon, "viewer")
    expect(page.locator("#seen")).to_have_text("4,000 documents seen")
    assert "token" not in page.url
    expect(page.locator("#alerts li")).to_have_count(8)
    estimate = status(daemon).stream_estimate
    expect(page.locator("#headline")).to_have_text(re.compile("^About .* you were alerted to"))
    expect(page.locator("#headline")).to_have_text(headline(estimate))
    expect(page.locator("#recall strong")).to_have_text(percent(estimate.recall.value))

    # The target's line is at 90%, which gives the scale to read the curve's last point by.
    def heights(kind):
        drawn = page.locator(f"#recall-plot path.{kind}").last.get_attribute("d")
        return [float(y) for y in re.findall(r" ([\d.]+)", drawn)]

    top, goal = heights("grid")[0], heights("goal")[0]
    drawn = 1 - 0.1 * (heights("line")[-1] - top) / (goal - top)
    assert drawn == pytest.approx(estimate.recall.value, abs=0.01)
    assert min(heights("band")) <= min(heights("line"))
    expect(page.locator("#prevalence-plot circle.mark")).to_have_count(1)
    expect(page.locator("#budget")).to_contain_text(f"Received{status(daemon).labels_received}")
    assert page.locator("#alerts mark").count() > 0
    assert HOSTILE in page.locator("#alerts").inner_text()
    for name in ("Add a watch", "Edit", "Pause", "Start an audit"):
        expect(page.get_by_role("button", name=name)).to_be_hidden()
    assert_markup_stayed_text(page)
    assert_accessible(page)


def test_an_audits_report_is_saved_by_keyboard_and_stands_alone(daemon, page, tmp_path):
    sign_in(page, daemon, "viewer")
    with page.expect_download() as download:
        press(page, "Save report")
    download.value.save_as(tmp_path / "audit.html")
    page.goto((tmp_path / "audit.html").as_uri())
    expect(page.locator(".headline")).to_have_text(headline(status(daemon).audit_estimate))
    assert_markup_stayed_text(page)


def test_signing_in_shows_a_reviewers_token_nothing(daemon, page):
    page.goto(daemon.url)
    for token, answer in ("wrong", "not accepted"), (TOKENS["reviewer"], "needs the role viewer"):
        expect(page.get_by_label("Token")).to_be_focused()
        page.keyboard.type(token + "\n")
        expect(page.get_by_role("dialog")).to_contain_text(answer)
        assert "cards" not in page.content()
    page.keyboard.type(TOKENS["viewer"] + "\n")
    expect(page.locator("#name")).to_have_text(NAME)
    press(page, "Sign out")
    expect(page.get_by_label("Token")).to_be_focused()
    assert "cards" not in page.content()


def test_a_reviewer_labels_the_daemons_requests_and_is_sent_no_score(daemon, page):
    answers = []
    page.on("response", lambda response: "/api/" in response.url and answers.append(response))
    sign_in(page, daemon, "reviewer", "/review")
    type_into(page, "Your name", "second")
    page.keyboard.press("Enter")
    expect(page.locator("#text")).to_contain_text(HOSTILE)
    expect(page.locator("#fields dd")).to_have_text(HOSTILE)
    first = page.locator("#document-id").inner_text()
    page.keyboard.press("n")
    expect(page.locator("#count")).to_contain_text("1 done")
    page.keyboard.press("u")
    expect(page.locator("#document-id")).to_have_text(first)
    expect(page.locator("#count")).to_contain_text("0 done")
    sent = "".join(answer.text() for answer in answers)
    assert first in sent
    assert not re.search(r'"(score|rank|purpose|probability)\w*":', sent)
    assert_markup_stayed_text(page)


def test_an_admin_adds_edits_pauses_and_removes_a_watch_by_keyboard(daemon, page):
    sign_in(page, daemon, "admin")
    press(page, "Add a watch")
    type_into(page, "Name", NAME)
    type_into(page, "The threat", "selling network access")
    type_into(page, "Most alerts", "25")
    page.keyboard.press("Enter")
    expect(page.locator("#editor-problem")).to_contain_text("already")
    assert_accessible(page)
    type_into(page, "Name", "a/b?c")
    page.keyboard.press("Enter")
    expect(page.locator("#name")).to_have_text("a/b?c")
    expect(page.locator("#notes")).to_contain_text(status(daemon, "a/b?c").notes[0])
    added = Watch(name="a/b?c", query="selling network access", max_alerts_per_day=25)
    assert settings(daemon)["a/b?c"] == added

    press(page, "Edit")
    expect(page.get_by_label("Most alerts")).to_have_value("25")
    meanwhile = {"guidance": "Set by someone else."}
    daemon.view.change_watch("a/b?c", lambda watch: watch.model_copy(update=meanwhile))
    type_into(page, "Add a relevant example", "RDP for sale")
    type_into(page, "Recall target", "82.5")
    page.keyboard.press("Enter")
    expect(page.locator("#target")).to_have_text("82.5% recall")
    press(page, "Pause")
    expect(page.locator("#phase")).to_have_text("paused")
    edits = {"target": 0.825, "examples": ("RDP for sale",), "paused": True}
    assert settings(daemon)["a/b?c"] == added.model_copy(update=edits | meanwhile)

    for name in (NAME, "a/b?c"):
        tab_to(page, page.get_by_role("link").filter(has_text=name))
        page.keyboard.press("Enter")
        expect(page.locator("#name")).to_have_text(name)
    page.on("dialog", lambda question: question.accept())
    press(page, "Edit")
    press(page, "Remove this watch")
    expect(page.locator("#name")).to_have_text(NAME)
    assert list(settings(daemon)) == [NAME]

    press(page, "Start an audit")
    expect(page.locator("#running-audit")).to_contain_text("on request")


def test_the_page_says_when_it_is_out_of_date_and_recovers(daemon, page):
    sign_in(page, daemon, "viewer")
    expect(page.locator("#name")).to_have_text(NAME)
    page.context.set_offline(True)
    expect(page.locator("#connection")).to_contain_text("out of date")
    page.context.set_offline(False)
    expect(page.locator("#connection")).to_be_hidden()


def test_a_new_watch_says_what_it_waits_for_and_shows_no_figure(page, tmp_path):
    with embedded(Settings(watches=[Watch(name="new", query="leaks")]), [], tmp_path) as running:
        page.goto(running.url)
        expect(page.locator("#notes")).to_have_text("Waiting for documents.")
        expect(page.locator("#figures")).to_be_hidden()
        press(page, "Start an audit")
        expect(page.locator("#refusal")).to_contain_text("an audit needs 100 documents")
