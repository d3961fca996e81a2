"""Looking back, by its routes and on its page, on one daemon with tokens and synthetic texts."""

import re

import pytest
from playwright.sync_api import expect

from tests.daemon.served import TOKENS, served
from tests.daemon.synthetic import QUERIES, documents
from tests.pages.checks import HOSTILE, assert_accessible, assert_markup_stayed_text, tab_to

POSTS = [post._replace(text=f"{post.text} {HOSTILE}") for post in documents(1000)]
WATCHES = [{"name": "cards", "query": QUERIES["cards"], "campaigns": False}]


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("look-back")
    with served(folder, tokens=True, watches=WATCHES, reservoir_size=1000) as running:
        assert running.get("watches/matches", watch="cards")["matches"] == []
        assert running.post("watches/explain?watch=cards", text="early").status_code == 409
        running.send(POSTS)
        running.wait_for(
            lambda: not running.review() and running.watch("cards")["labels_received"] > 45
        )
        yield running


def visit(page, daemon, role, view, watch="cards"):
    page.add_init_script("localStorage.setItem('scalstream.reviewer', 'night shift')")
    page.goto(f"{daemon.running.url}/look-back?watch={watch}#token={TOKENS[role]}")
    page.get_by_role("link", name=view).click()


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def verdicts(daemon, **query):
    return daemon.get("watches/verdicts", watch="cards", **query)


def test_pages_of_verdicts_hold_each_text_once_and_no_score(daemon):
    pages = [verdicts(daemon, limit=17)]
    while before := pages[-1]["next"]:
        pages.append(verdicts(daemon, limit=17, before=before))
    rows = [row for page in pages for row in page["verdicts"]]
    assert len({row["id"] for row in rows}) == len(rows) == pages[0]["total"] > 34
    assert not {"score", "probability", "purpose"} & {*rows[0], *rows[0]["given"][0]}
    relevant = verdicts(daemon, verdict="relevant", limit=200)["verdicts"]
    assert relevant == [row for row in rows if "cards" in daemon.truth[row["document_id"]]]


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("GET", "matches?watch=other", None, 404),
        ("GET", "matches?watch=cards&limit=0", None, 422),
        ("GET", "verdicts?watch=other", None, 404),
        ("POST", "explain?watch=other", '{"text": "a"}', 404),
        ("POST", "explain?watch=cards", '{"text": " "}', 422),
        ("POST", "explain?watch=cards", r'{"text": "a\ud83d"}', 422),
        ("POST", "explain?watch=cards", '{"text": "a", "signals": {"risk": NaN}}', 422),
        ("POST", "explain?watch=cards", r'{"text": "?\u0000"}', 200),
        ("PATCH", "verdicts/1?watch=cards", '{"verdict": "skip"}', 422),
        ("DELETE", "verdicts/0?watch=cards", None, 404),
    ],
)
def test_odd_requests(daemon, method, path, body, status):
    headers = {"Content-Type": "application/json"}
    answer = daemon.client.request(method, f"/api/v1/watches/{path}", content=body, headers=headers)
    assert answer.status_code == status, answer.text


def test_a_new_watch_shows_its_best_matches_at_once_and_they_can_be_judged(page, daemon):
    daemon.post("watches", name="mal & #ware", query=QUERIES["malware"]).raise_for_status()
    page.goto(f"{daemon.running.url}/#token={TOKENS['admin']}")
    page.get_by_role("link", name="mal & #ware").click()
    expect(page.locator("#matches")).to_contain_text(
        re.compile("sample of the window: .* of its 1,000")
    )
    expect(page.locator("#matches mark").first).to_be_visible()
    page.get_by_role("link", name="More matches").click()
    rows = page.locator(".texts > li")
    expect(rows).to_have_count(20)
    ids = rows.locator("bdi").all_inner_texts()
    assert all("malware" in daemon.truth[id] for id in ids)
    assert_markup_stayed_text(page)
    assert_accessible(page)
    press(rows.first, "Relevant")
    page.get_by_label("Your name").fill("day shift")
    page.keyboard.press("Enter")
    expect(rows.first).to_contain_text("judged relevant")
    [row] = daemon.get("watches/verdicts", watch="mal & #ware")["verdicts"]
    [given] = row["given"]
    assert (row["document_id"], given["reviewer"], given["asked"]) == (ids[0], "day shift", False)
    daemon.client.delete("/api/v1/watches", params={"watch": "mal & #ware"}).raise_for_status()


def test_a_viewer_tries_a_text_and_can_change_nothing(page, daemon):
    visit(page, daemon, "viewer", "Try a text")
    box = page.get_by_label("Would this text alert?")
    box.fill(f"{'All is calm. ' * 40}Your stolen card dumps, cvv and fullz for sale {HOSTILE}")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#prediction")).to_contain_text("It would alert, at high priority.")
    assert "stolen" in page.locator(".telling-words li").all_inner_texts()
    expect(page.locator("#reasons .passage").first).to_contain_text("… Your stolen card dumps")
    assert_markup_stayed_text(page)
    assert_accessible(page)
    box.fill(verdicts(daemon, verdict="not_relevant")["verdicts"][-1]["text"])
    expect(page.locator("#prediction")).to_be_empty()
    press(page, "Explain")
    expect(page.locator("#prediction")).to_contain_text("It would not alert: people have judged")
    page.get_by_role("link", name="Verdicts").click()
    expect(page.locator("#verdict-list > li")).to_have_count(20)
    expect(page.get_by_role("button", name="Remove")).to_have_count(0)


def test_examples_are_paged_added_edited_turned_and_removed(page, daemon):
    def stored():
        watch = daemon.get("watches/settings", watch="notes")["settings"][0]["watch"]
        return watch["examples"][20:], watch["counterexamples"]

    examples = [f"note {number}" for number in range(20)]
    daemon.post("watches", name="notes", query="notes", examples=examples, paused=True)
    visit(page, daemon, "admin", "Examples", "notes")
    rows = page.locator("#example-list > li")
    page.get_by_label("A text to add").fill(HOSTILE)
    press(page, "Add as an example")
    expect(page.locator("#example-pages")).to_contain_text("20 of 21")
    assert_markup_stayed_text(page)
    press(rows.first, "Edit")
    daemon.post("watches/examples?watch=notes", text="meanwhile").raise_for_status()
    page.keyboard.press("Control+A")
    page.keyboard.type("mended")
    press(page, "Save")
    expect(rows.nth(1)).to_contain_text("meanwhile")
    assert stored() == (["meanwhile", "mended"], [])
    press(rows.first, "Make it a counterexample")
    expect(rows.first).to_contain_text("meanwhile")
    assert stored() == (["meanwhile"], ["mended"])
    press(page, "Next")
    expect(rows).to_have_count(2)
    assert_accessible(page)
    page.on("dialog", lambda dialog: dialog.accept())
    press(rows.last, "Remove")
    expect(rows).to_have_count(1)
    assert stored() == (["meanwhile"], [])


def test_a_verdict_is_found_corrected_and_removed(page, daemon):
    target = verdicts(daemon, verdict="relevant")["verdicts"][0]
    words = " ".join(target["text"].split()[:6])
    visit(page, daemon, "admin", "Verdicts")
    press(page, "Next")
    expect(page.locator("#verdict-pages")).to_contain_text("40 of")
    assert_markup_stayed_text(page)
    page.get_by_label("Text or id").fill(words.upper())
    page.keyboard.press("Enter")
    row = page.locator("#verdict-list > li")
    expect(row).to_have_count(1)
    assert_accessible(page)
    tab_to(page, row.get_by_role("button", name="Correct to not relevant"))
    page.keyboard.press("Enter")
    expect(row).to_contain_text("simulated, corrected by night shift")
    expect(row.get_by_role("button", name="Correct to relevant")).to_be_focused()
    assert verdicts(daemon, search=words)["verdicts"][0]["verdict"] == "not_relevant"
    page.on("dialog", lambda dialog: dialog.accept())
    press(row, "Remove")
    expect(row).to_have_text("No verdict fits.")
    assert verdicts(daemon, search=words)["total"] == 0


def test_a_reviewer_is_shown_nothing_and_a_wrong_name_is_said(page, daemon):
    page.goto(f"{daemon.running.url}/look-back?watch=cards#token={TOKENS['reviewer']}")
    expect(page.get_by_role("dialog")).to_be_visible()
    expect(page.locator("main section:visible")).to_have_count(0)
    page.goto(f"{daemon.running.url}/look-back?watch=other#token={TOKENS['viewer']}")
    expect(page.locator("#problem")).to_contain_text("no watch named 'other'")
