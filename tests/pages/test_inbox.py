"""The inbox in a real browser, on the real daemon. Each test works on alerts of its own."""

import csv
import re

import pytest
from playwright.sync_api import expect

from scalstream.store.labels import stored_labels
from tests.daemon.served import TOKENS, served
from tests.daemon.synthetic import QUERIES, documents
from tests.pages.checks import HOSTILE, assert_accessible, assert_markup_stayed_text

THREAT = QUERIES["cards"]
CAMPAIGN = f"flood {THREAT} fresh every morning, write to our shop today for the whole list"


def posts(tag, count, **fields):
    """Unlike each other, so that they form no campaign."""
    filler = (" ".join(f"{tag}{'x' * n}{letter}" for letter in "abcd") for n in range(count))
    return [
        {"id": f"{tag}-{n}", "text": f"{tag} {THREAT} {words}", **fields}
        for n, words in enumerate(filler)
    ]


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    watches = [{"name": "cards", "query": THREAT}]
    folder = tmp_path_factory.mktemp("inbox")
    with served(folder, tokens=True, pass_on=("author", "url"), watches=watches) as running:
        running.send(documents(2000))
        odd = {"id": "odd", "text": f"oddity {THREAT} {THREAT} {HOSTILE}"}
        running.send_records(
            [
                *posts("keys", 3),
                *posts("bulk", 4),
                *posts("linked", 2, author="night owl", url="https://example.com/a?b=1"),
                odd | {"author": HOSTILE, "url": "javascript:window.ran=1"},
                *({"id": f"flood-{n}", "text": f"{CAMPAIGN} {n}"} for n in range(40)),
            ]
        )
        yield running


def visit(page, daemon, query="", role="analyst"):
    page.add_init_script("localStorage.setItem('scalstream.reviewer', 'first analyst')")
    page.goto(f"{daemon.running.url}/inbox{query}#token={TOKENS[role]}")
    return page.locator("#rows li")


def press(page, key):
    expect(page.locator("body[aria-busy]")).to_have_count(0)
    page.keyboard.press(key)


def states(daemon, word):
    alerts = daemon.get("inbox", q=word, state="any", grouped=False)["alerts"]
    return {alert["document_id"]: alert["state"] for alert in alerts}


def test_the_keys_alone_search_judge_note_and_undo(page, daemon):
    rows, title = visit(page, daemon), page.locator("#alert-title")
    expect(rows).to_have_count(50)
    page.keyboard.type("/keys\n")
    expect(rows).to_have_count(3)
    press(page, "j")
    expect(title).to_have_text("keys-2")
    expect(page.locator("#why")).to_contain_text("stolen")
    page.keyboard.type("ncdeu is a note")
    for key, then in ("Escape", "keys-2"), ("c", "keys-1"), ("d", "keys-0"), ("u", "keys-1"):
        press(page, key)
        expect(title).to_have_text(then)
    expect(page.locator("#history")).to_contain_text("undone by first analyst")
    press(page, "e")
    expect(rows).to_have_count(1)
    assert states(daemon, "keys") == {"keys-2": "confirmed", "keys-1": "closed", "keys-0": "open"}

    page.get_by_role("link", name="Confirmed", exact=True).click()
    rows.filter(has_text="Confirmed by first analyst").get_by_role("link").click()
    page.reload()
    expect(page.locator("#history")).to_contain_text("cdeu is a note")
    expect(page.get_by_label("Search")).to_have_value("keys")


def test_a_selection_leaves_alone_what_a_colleague_has_judged(page, daemon):
    rows = visit(page, daemon, "?q=bulk")
    page.get_by_label("Select bulk-3").click()
    page.get_by_label("Select bulk-1").click(modifiers=["Shift"])
    theirs = daemon.get("inbox", q="bulk-2")["alerts"][0]["id"]
    daemon.post("inbox/actions", alerts=[theirs], state="confirmed", analyst="second analyst")
    page.get_by_role("button", name="Dismiss", exact=True).click()
    expect(page.locator("#outcome")).to_have_text("Dismissed 2 alerts.")
    expect(rows).to_have_count(1)
    assert list(states(daemon, "bulk").values()) == ["dismissed", "confirmed", "dismissed", "open"]
    daemon.send_records(posts("bulk", 5)[4:])
    page.get_by_role("button", name="Show new alerts").click()
    expect(rows).to_have_count(2)


def test_a_campaign_is_one_row_and_is_judged_whole_without_flooding_the_labels(page, daemon):
    largest = max(daemon.get("inbox", q="flood")["alerts"], key=lambda a: a["campaign_alerts"])
    size = largest["campaign_alerts"]
    assert size > 20
    visit(page, daemon, "?q=flood").filter(has_text=f"{size} alike").get_by_role("link").click()
    expect(page.get_by_label(f"For all {size} alerts of its campaign")).to_be_checked()
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("#outcome")).to_contain_text(f"Confirmed {size} alerts.")
    labels = stored_labels(daemon.running.view.state, None, False)
    assert 1 <= sum(row.text.startswith("flood") for row in labels) <= 3
    rows = visit(page, daemon, f"?campaign={largest['campaign_id']}")
    expect(rows.filter(has_text="Confirmed by")).to_have_count(size)


def test_a_field_filters_and_links_and_the_export_follows_the_filter(page, daemon):
    alert = daemon.get("inbox", q="linked")["alerts"][0]
    rows = visit(page, daemon, f"?alert={alert['id']}", role="viewer")
    link = page.get_by_role("link", name="https://example.com/a?b=1")
    expect(link).to_have_attribute("rel", "noopener noreferrer")
    expect(page.get_by_role("button", name="Confirm")).to_be_hidden()
    page.get_by_label("Filter by this author").click()
    expect(rows).to_have_count(2)
    with page.expect_download() as download:
        page.get_by_role("button", name="Export CSV").click()
    with download.value.path().open(encoding="utf-8-sig") as file:
        assert [row["fields.author"] for row in csv.DictReader(file)] == ["night owl"] * 2
    page.go_back()
    expect(rows).to_have_count(50)
    page.get_by_role("button", name="Show more").click()
    expect(rows.nth(50)).to_be_visible()


def test_markup_stays_text_and_the_page_is_accessible(page, daemon):
    visit(page, daemon, "?q=oddity").get_by_role("link").click()
    expect(page.locator("#alert-text mark").first).to_be_visible()
    assert_markup_stayed_text(page)
    assert page.locator("a[href^=javascript]").count() == 0
    assert_accessible(page)
    page.keyboard.press("Escape")
    page.get_by_label("Select all").check()
    assert_accessible(page)


@pytest.mark.parametrize(
    ("query", "complaint"),
    [("?alert=gone", "No alert in the inbox"), ("?watch=nope", "no watch"), ("?q=?!", "a word")],
)
def test_a_bad_link_says_what_is_wrong_until_it_is_mended(page, daemon, query, complaint):
    visit(page, daemon, query)
    expect(page.locator("#problem")).to_have_text(re.compile(complaint))
    page.get_by_label("Search").fill("linked")
    page.get_by_label("Watch").select_option("cards")
    expect(page.locator("#rows li")).to_have_count(2)
    expect(page.locator("#problem")).to_be_hidden()
