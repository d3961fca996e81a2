"""Who holds a document, when a reviewer has two tabs, takes long, or changes their name."""

import socket
from urllib.parse import urlsplit

from playwright.sync_api import expect

from scalstream.messages import Tab
from scalstream.offline.context_study.team import TeamStudy
from scalstream.offline.local_review.leases import TAB_LEASE_SECONDS
from scalstream.offline.local_review.serving import link, serving_queue
from scalstream.offline.local_review.store import ReviewStore
from tests.pages.reviewing import ROWS, judge, shown
from tests.study.designs import plain_design


def second_tab(page, work):
    tab = page.context.new_page()
    tab.goto(link(page.url.rstrip("/"), work.token, "first"))
    return tab


def pass_time(page, now, seconds):
    """For the server and the page alike. Returns once the page has called."""
    now[0] += seconds
    with page.expect_response("**/leases") as answer:
        page.clock.fast_forward(seconds * 1000)
    answer.value.finished()


def test_a_reviewer_changes_their_name_or_thinks_better_of_it_and_carries_on(review, page):
    _, store = review(ROWS)
    first = shown(page)
    page.get_by_role("button", name="first").click()
    page.keyboard.type("nobody")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.get_by_role("button", name="first").click()
    page.keyboard.type("second\n")
    expect(page.locator("#reviewer")).to_have_text("second")
    assert shown(page) == first
    judge(page, 14)
    expect(page.locator("#idle-title")).to_have_text("All done")
    assert {label.reviewer for label in store.labels()} == {"second"}


def test_two_tabs_never_share_a_document_and_one_that_is_left_gives_way(review, page):
    work, _ = review(ROWS, clock=float)
    first = shown(page)
    other = second_tab(page, work)
    expect(other.locator("#idle-note")).to_contain_text("open in another tab")

    page.evaluate("() => Object.defineProperty(document, 'hidden', { value: true })")
    assert shown(other) == first
    expect(page.locator("#document")).to_be_hidden()

    other.goto("about:blank")
    page.keyboard.press("Shift")
    assert shown(page) == first
    page.reload()
    assert shown(page) == first


def test_an_open_page_keeps_its_document_until_nobody_has_touched_it_for_an_hour(review, page):
    now = [0]
    page.clock.install()
    work, _ = review(ROWS, clock=lambda: now[0])
    first = shown(page)
    for _ in range(12):
        pass_time(page, now, 60)
        assert not work.lease("someone else", 5, None)
    assert shown(page) == first
    page.clock.fast_forward("01:00:00")
    expect(page.locator("#idle-title")).to_contain_text("while you were away")
    assert [request.text for request in work.lease("someone else", 5, None)] == [first]


def test_a_document_that_went_to_someone_else_cannot_be_judged_over_their_verdict(review, page):
    now = [0]
    page.clock.install()
    work, store = review(ROWS, clock=lambda: now[0])
    first = shown(page)
    page.context.set_offline(True)
    now[0] += TAB_LEASE_SECONDS + 1
    assert work.lease("first", 1, None, Tab(id="another"))[0].text == first
    page.context.set_offline(False)
    page.clock.fast_forward(10_000)
    expect(page.get_by_role("alert")).to_contain_text("went to someone else")
    page.keyboard.press("r")
    page.get_by_role("button", name="Next document").click()
    expect(page.locator("#idle-title")).to_have_text("Nothing to review just now")
    assert not store.labels()


def test_a_seat_in_a_study_is_in_one_tab_at_a_time(tmp_path):
    with ReviewStore(tmp_path / "study.db") as store:
        work = TeamStudy(store, plain_design(reviewers=3))
        held = work.lease("reviewer-1", 5, None, Tab(id="1"))
        assert not work.lease("reviewer-1", 5, None, Tab(id="2"))
        work.lease("reviewer-1", 0, None, Tab(id="1"))
        assert work.lease("reviewer-1", 5, None, Tab(id="2"))[0].id == held[0].id


def test_if_the_port_of_an_open_tab_is_taken_another_is_used_with_a_warning(tmp_path):
    with ReviewStore(tmp_path / "study.db") as store:
        work, warnings = TeamStudy(store, plain_design(reviewers=3)), []
        with serving_queue(work, store, "127.0.0.1", 0, warnings.append) as first:
            work.lease("reviewer-1", 5, None, Tab(id="1"))
        port = urlsplit(first).port
        with (
            socket.create_server(("127.0.0.1", port)),
            serving_queue(work, store, "127.0.0.1", 0, warnings.append) as second,
        ):
            assert second != first
    [warning] = warnings
    assert f"--port {port}" in warning
