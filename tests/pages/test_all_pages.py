"""Every page links to the others, also behind a proxy, and tells of a silent server."""

import re
import signal

import pytest
from playwright.sync_api import expect

from scalstream.web.app import PAGES
from scripts.daemon_process import DaemonProcess
from tests.daemon.served import TOKENS
from tests.daemon.synthetic import documents, lines
from tests.daemon.test_on_files import write_config
from tests.pages.proxy import proxied
from tests.pages.reviewing import shown


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    """In a process of its own, so that it can be suspended."""
    folder = tmp_path_factory.mktemp("daemon")
    (folder / "posts.jsonl").write_text(lines(documents(1000)))
    tokens = ", ".join(f'{{role = "{role}", token = "{token}"}}' for role, token in TOKENS.items())
    top = f"files.follow = true\nhttp.tokens = [{tokens}]"
    admin = {"Authorization": f"Bearer {TOKENS['admin']}"}
    with DaemonProcess(write_config(folder, top, watches=("cards", "malware"))) as running:

        def is_asking():
            watches = running.request("GET", "/api/v1/watches", headers=admin).json()["watches"]
            return watches and all(watch["labels_pending"] >= 15 for watch in watches)

        running.wait_for(is_asking)
        yield running


@pytest.fixture(scope="module")
def proxy(daemon):
    with proxied(daemon) as address:
        yield address


def sign_in(page, address, role):
    page.add_init_script("localStorage.setItem('scalstream.reviewer', 'first')")
    page.goto(f"{address}#token={TOKENS[role]}")


def link_to(page, title):
    return page.get_by_role("navigation", name="Pages").get_by_role("link", name=title)


@pytest.mark.parametrize("role", ["analyst", "admin"])
def test_each_page_links_to_all_that_the_role_may_open_and_keeps_the_watch(proxy, page, role):
    allowed = [each for each in PAGES if role in each.roles]
    sign_in(page, f"{proxy}/", role)
    page.locator("#watches").get_by_role("link", name="malware").click()
    expect(page.locator("#name")).to_have_text("malware")
    page.locator("#look-back-links a").first.click()
    page.wait_for_url(f"{proxy}/look-back?*")
    for each in [*allowed[1:], allowed[0]]:
        expect(link_to(page, each.title)).to_have_attribute("href", re.compile("watch=malware"))
        link_to(page, each.title).click()
        expect(link_to(page, each.title)).to_have_attribute("aria-current", "page")
        expect(page.locator("#pages a")).to_contain_text([other.title for other in allowed])
        expect(page.locator("#pages a")).to_have_count(len(allowed))
        assert page.url.startswith(proxy + each.path)
        if each.path == "/review":
            expect(page.locator("#watch")).to_have_text("malware")
    expect(page.locator("#name")).to_have_text("malware")


def test_a_token_on_the_wrong_page_is_shown_the_way_to_its_own(proxy, page):
    sign_in(page, f"{proxy}/", "reviewer")
    page.get_by_role("dialog").get_by_role("link", name="Review").click()
    shown(page)
    expect(page.locator("#pages")).to_be_hidden()
    sign_in(page, f"{proxy}/review", "viewer")
    page.get_by_role("dialog").get_by_role("link", name="Dashboard").click()
    expect(page.locator("#name")).to_have_text("cards")


def test_a_link_to_an_unknown_watch_says_so_and_leads_to_the_others(proxy, page):
    sign_in(page, f"{proxy}/review?watch=nope", "reviewer")
    expect(page.locator("#idle-title")).to_have_text("No such watch")
    expect(page.locator("#idle-note")).to_contain_text("nope")
    page.get_by_role("link", name="All watches").click()
    shown(page)


def test_two_tabs_under_one_name_get_different_documents(daemon, page):
    tabs = page, page.context.new_page()
    for tab in tabs:
        sign_in(tab, f"{daemon.url}/review?watch=cards", "reviewer")
    assert shown(tabs[0]) != shown(tabs[1])


def test_every_page_says_within_ten_seconds_that_the_server_is_suspended(daemon, page):
    page.clock.install(time=0)
    paths = "/look-back?watch=cards", *(each.path for each in PAGES)
    tabs = {path: page.context.new_page() for path in paths}
    for path, tab in tabs.items():
        sign_in(tab, daemon.url + path, "admin")
        expect(link_to(tab, "Dashboard")).to_be_visible()
    reviewing = tabs["/review"]
    shown(reviewing)
    daemon.freeze()
    try:
        # From here on the pages' time passes only as the test says.
        page.clock.pause_at(page.evaluate("() => Date.now()") / 1000 + 1)
        reviewing.keyboard.press("n")
        reviewing.keyboard.press("n")
        page.clock.run_for(8000)
        for tab in tabs.values():
            expect(tab.locator("#connection")).to_contain_text("The server does not answer")
        expect(reviewing.locator("#connection")).to_contain_text("Answers not saved yet: 2")
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    page.clock.resume()
    for tab in tabs.values():
        expect(tab.locator("#connection")).to_be_hidden()
    expect(reviewing.locator("#count")).to_contain_text("2 done")


def test_an_answer_given_while_the_daemon_restarts_behind_a_proxy_is_kept(daemon, proxy, page):
    page.goto(f"{proxy}/review#token={TOKENS['reviewer']}&reviewer=patient")
    shown(page)
    daemon.stop()
    page.keyboard.press("n")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    expect(page.get_by_role("alert")).to_contain_text("Answers not saved yet: 1")
    daemon.start()
    expect(page.locator("#count")).to_contain_text("1 done")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_changes_on_the_page_hold_when_the_file_changes_another_setting(daemon, proxy, page):
    sign_in(page, f"{proxy}/", "admin")
    page.locator("#watches").get_by_role("link", name="malware").click()
    expect(page.locator("#name")).to_have_text("malware")
    page.get_by_role("button", name="Edit").click()
    page.get_by_label("Guidance").fill("Tools only.")
    page.get_by_role("button", name="Save", exact=True).click()
    page.get_by_role("button", name="Pause").click()
    expect(page.locator("#phase")).to_have_text("paused")
    daemon.config.write_text(daemon.config.read_text() + "target = 0.8\n")
    daemon.process.send_signal(signal.SIGHUP)
    expect(page.locator("#target")).to_have_text("80% recall")
    expect(page.locator("#phase")).to_have_text("paused")
    page.get_by_role("button", name="Edit").click()
    expect(page.get_by_label("Guidance")).to_have_value("Tools only.")
