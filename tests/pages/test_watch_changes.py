"""Changing watches and following audits on the dashboard. Each test has a watch of its own."""

import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from scalstream.report.words import percent
from tests.daemon.served import served
from tests.daemon.synthetic import QUERIES, documents
from tests.pages.checks import HOSTILE, assert_accessible, assert_markup_stayed_text

QUERY = QUERIES["cards"]
AUDITED = "cards/2 é"


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    """Two watches have estimates, alerts and a finished audit."""
    names = {"cards": ["fullz"], AUDITED: []}
    watches = [{"name": name, "query": QUERY, "examples": own} for name, own in names.items()]
    audit = {"every": "never", "on_drift": False, "subsample": 5, "documents": 200}
    with served(tmp_path_factory.mktemp("watches"), watches=watches, audit=audit) as daemon:
        daemon.verdict = lambda request: (
            "relevant" if "cards" in daemon.truth[request["document_id"]] else "not_relevant"
        )
        made = documents(1200)
        for start in range(0, len(made), 400):
            daemon.send(made[start : start + 400])
            while daemon.review():
                pass
        for name in names:
            daemon.post("audits", watch=name).raise_for_status()
        daemon.wait_for(lambda: not daemon.review() and len(daemon.get("audits")["finished"]) == 2)
        yield daemon


@pytest.fixture
def name(daemon, request):
    """Of a new watch."""
    name = request.node.name
    daemon.post("watches", name=name, query=QUERY).raise_for_status()
    yield name
    remove(daemon, name)


def remove(daemon, name):
    daemon.client.delete("/api/v1/watches", params={"watch": name})


def patch(daemon, name, **changes):
    daemon.client.patch("/api/v1/watches", params={"watch": name}, json=changes).raise_for_status()


def settings(daemon, name):
    return daemon.get("watches/settings", watch=name)["settings"][0]["watch"]


def give_labels(daemon, name, count):
    label = {"watch": name, "document_id": "own", "verdict": "relevant"}
    labels = [label | {"text": f"text {number}"} for number in range(count)]
    daemon.post("labels", labels=labels).raise_for_status()
    daemon.wait_for(lambda: daemon.watch(name)["labels_received"] == count)


def show(page, daemon, name):
    page.goto(f"{daemon.running.url}/#{urlencode({'watch': name})}")
    expect(page.locator("#name")).to_have_text(name)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def open_editor(page, opener="Edit"):
    button(page, opener).click()
    expect(page.locator("#editor")).to_be_visible()


def save(page):
    button(page, "Save").click()
    expect(page.locator("#editor")).to_be_hidden()


def redefine(page, query):
    open_editor(page)
    page.get_by_label("The threat").fill(query)
    page.get_by_label("now means something else").check()
    save(page)
    expect(page.locator("#query")).to_have_text(query)


def remove_on(page):
    open_editor(page)
    page.once("dialog", lambda question: question.accept())
    button(page, "Remove this watch").click()
    expect(page.locator("#name")).to_have_text("cards")


def test_the_labels_of_one_meaning_never_serve_another(daemon, page, name):
    def add_again(query, carrying_on):
        remove_on(page)
        open_editor(page, "Add a watch")
        page.get_by_label("Name", exact=True).fill(name)
        page.get_by_label("The threat").fill(query)
        page.get_by_label("carry on with its 2 labels").set_checked(carrying_on)
        save(page)
        expect(page.locator("#query")).to_have_text(query)

    def received():
        return daemon.watch(name)["labels_received"]

    give_labels(daemon, name, 1)
    show(page, daemon, name)
    redefine(page, "second meaning")
    give_labels(daemon, name, 2)
    add_again("the second again", carrying_on=True)
    assert received() == 2
    add_again("third meaning", carrying_on=False)
    assert received() == 0
    redefine(page, "fourth meaning")
    assert received() == 0

    # Nobody can be asked through the API, so the query decides.
    for query, labels in ((QUERY, 1), ("the second again", 2), ("fifth meaning", 0)):
        remove(daemon, name)
        daemon.post("watches", name=name, query=query).raise_for_status()
        assert received() == labels


def test_a_redefinition_warns_leaves_a_clean_card_and_keeps_the_budget_spent(daemon, page):
    def spent():
        return int(re.search(r"([\d,]+) spent", page.inner_text("#budget"))[1].replace(",", ""))

    # Enough that the audit has not every verdict in hand, and not so many that the window has none.
    daemon.send(documents(1200, seed=1))
    daemon.post("audits", watch="cards").raise_for_status()
    show(page, daemon, "cards")
    expect(page.locator("#audits li")).to_have_count(1)
    expect(page.locator("#alerts mark").first).to_be_visible()
    expect(page.locator("#prevalence-plot svg")).to_be_visible()
    before = spent()
    open_editor(page)
    page.get_by_label("now means something else").check()
    expect(page.locator("#afresh-notice")).to_contain_text("1 example. The running audit ends")
    assert_accessible(page)
    save(page)
    expect(page.locator("#alerts")).to_have_text("None yet.")
    expect(page.locator("#audits li")).to_have_count(0)
    expect(page.locator("#running-audit")).to_contain_text("None has finished")
    expect(page.locator("#prevalence-plot svg")).to_have_count(0)
    assert settings(daemon, "cards")["examples"] == []
    assert spent() >= before > 100


def test_the_budget_spent_stays_when_a_watch_is_removed(daemon, page, name):
    daemon.wait_for(lambda: daemon.watch(name)["labels_requested"]["search"])
    for watch in daemon.get("watches")["watches"]:
        patch(daemon, watch["name"], paused=True)
    show(page, daemon, name)
    before = page.inner_text("#budget p")
    remove_on(page)
    assert page.inner_text("#budget p") == before
    for watch in daemon.get("watches")["watches"]:
        patch(daemon, watch["name"], paused=False)


def test_no_other_watch_stands_in_for_one_that_is_gone(daemon, page, name):
    show(page, daemon, name)
    link = page.locator("#pages").get_by_role("link", name="Review")
    expect(link).to_have_attribute("href", f"{daemon.running.url}/review?watch={name}")
    remove(daemon, name)
    page.reload()
    expect(page.locator("#none")).to_contain_text(re.compile("No such watch.*was removed", re.S))
    expect(button(page, "Pause")).to_be_hidden()
    page.goto(f"{daemon.running.url}/#{urlencode({'watch': HOSTILE})}")
    expect(page.locator("#none")).to_contain_text("No watch is named")
    assert_markup_stayed_text(page)
    page.goto(daemon.running.url)
    expect(page).to_have_url(re.compile("#watch=cards$"))


def test_two_admins_keep_both_examples_and_are_told_of_a_clash(daemon, page, name):
    other = page.context.new_page()
    for tab, text in ((page, "first"), (other, "second")):
        show(tab, daemon, name)
        open_editor(tab)
        tab.get_by_label("Add a relevant example").fill(text)
        tab.get_by_label("Guidance").fill(f"By the {text}.")
    save(page)
    button(other, "Save").click()
    expect(other.locator("#editor-problem")).to_contain_text("set the guidance to “By the first.”")
    assert settings(daemon, name)["guidance"] == "By the first."
    save(other)
    saved = settings(daemon, name)
    assert (saved["examples"], saved["guidance"]) == (["first", "second"], "By the second.")


def test_a_report_has_one_recall_its_query_and_the_watchs_name(daemon, page, tmp_path):
    patch(daemon, AUDITED, guidance="Edited since.", query="reworded since")
    (audit,) = daemon.get("audits", watch=AUDITED)["finished"]
    show(page, daemon, AUDITED)
    with page.expect_download() as download:
        button(page, "Save report").click()
    assert download.value.suggested_filename.startswith("audit-cards-2-")
    download.value.save_as(tmp_path / "audit.html")
    page.goto((tmp_path / "audit.html").as_uri())
    recall = percent(audit["live_recall"]["value"])
    expect(page.locator(".headline")).to_contain_text(f"alerted to {recall}")
    expect(page.locator(".tile strong")).to_have_text(
        [percent(audit["prevalence"]["value"]), recall]
    )
    expect(page.locator("main")).to_contain_text(f"Looks for “{QUERY}”")


def test_priority_has_its_own_figures_and_an_alert_opens_in_the_inbox(daemon, page):
    show(page, daemon, AUDITED)
    expect(page.locator("#high-figures")).to_be_hidden()
    patch(daemon, AUDITED, priority_share=0.02)
    daemon.send(documents(1000, seed=2))
    while daemon.review():
        pass
    expect(page.locator("#high-precision strong")).to_have_text(re.compile(r"\d%"))
    high, sent = (page.locator(f"#tradeoff-plot path.{kind}") for kind in ("high", "sent"))
    assert high.bounding_box()["x"] < sent.bounding_box()["x"]
    assert_accessible(page)
    button(page, "Freeze the list").click()
    link = page.locator("#alerts a").first
    document = link.inner_text()
    link.click()
    expect(page.locator("#alert-title")).to_have_text(document)


def test_an_audit_starts_once_says_what_it_waits_for_and_can_be_cancelled(daemon, page, name):
    started = []
    page.on("request", lambda sent: sent.method == "POST" and started.append(sent.url))
    show(page, daemon, name)
    button(page, "Start an audit").dblclick()
    expect(page.locator("#running-audit")).to_contain_text("Waiting for people")
    assert len(started) == 1
    button(page, "Pause").dblclick()
    expect(page.locator("#running-audit")).to_contain_text("Paused with its watch")
    page.once("dialog", lambda question: question.accept())
    button(page, "Cancel the audit").click()
    expect(button(page, "Start an audit")).to_be_visible()
    expect(page.locator("#refusal")).to_be_hidden()
    assert daemon.watch(name)["audit"] is None


def test_a_refusal_clears_by_itself(daemon, page, name):
    patch(daemon, name, paused=True)
    page.clock.install()
    show(page, daemon, name)
    button(page, "Start an audit").click()
    expect(page.locator("#refusal")).to_contain_text("this watch is paused")
    page.clock.fast_forward(15_000)
    assert page.locator("#refusal").is_hidden()


def test_what_is_typed_is_taken_as_meant_or_refused_in_plain_words(daemon, page):
    show(page, daemon, "cards")
    open_editor(page, "Add a watch")
    good = {"#new-name": "typed", "#new-query": "leaks", "#new-target": "0.9"}
    for field, text in good.items():
        page.fill(field, text)
    for field, text, problem in [
        ("#new-name", "a\tb", "the name may hold no line break, tab or other control character"),
        ("#new-name", "\u200b", "the name is blank"),
        ("#new-query", "?!?", "the threat\u2019s line needs a word to search for"),
        ("#new-target", "1", "the recall target must be a percentage under 100, such as 90"),
        ("#new-target", "most", "the recall target must be a percentage under 100, such as 90"),
    ]:
        page.fill(field, text)
        button(page, "Save").click()
        expect(page.locator("#editor-problem")).to_have_text(f"Not saved: {problem}.")
        page.fill(field, good[field])
        assert page.locator("#editor-problem").is_hidden()
    save(page)
    expect(page.locator("#name")).to_have_text("typed")
    assert settings(daemon, "typed")["target"] == 0.9
    for text, target in (("85 %", "85% recall"), ("0,95", "95% recall")):
        open_editor(page)
        page.fill("#new-target", text)
        save(page)
        expect(page.locator("#target")).to_have_text(target)
