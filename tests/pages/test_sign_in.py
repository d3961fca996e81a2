"""People who have signed in, on the real daemon. The browser adds the header that a proxy would."""

import pytest
from playwright.sync_api import expect

from scalstream.store.labels import stored_labels
from tests.daemon.served import served
from tests.daemon.synthetic import QUERIES, documents
from tests.pages.checks import assert_accessible
from tests.pages.reviewing import shown
from tests.sign_in.issuer import NAME, bearer, issuing


@pytest.fixture(scope="module")
def issuer():
    with issuing() as running:
        yield running


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, issuer):
    folder = tmp_path_factory.mktemp("sign-in")
    watches = [{"name": "cards", "query": QUERIES["cards"]}]
    with served(folder, tokens=True, sign_in=issuer.settings, watches=watches) as running:
        running.send(documents(600))
        running.wait_for(lambda: running.watch("cards")["labels_pending"] >= 10)
        yield running


def reviewers(daemon):
    return [row.reviewer for row in stored_labels(daemon.running.view.state, None, False)]


def test_no_route_takes_another_name_than_the_verified_one(daemon, issuer):
    name = "second@example.org"
    headers = bearer(issuer.identity("platform", email=name))

    def send(path, method="POST", **body):
        answer = daemon.client.request(method, f"/api/v1/{path}", json=body, headers=headers)
        return answer.raise_for_status().content and answer.json()

    (request,) = send("review/leases", reviewer="claimed", count=1)["requests"]
    assert daemon.lease(name, count=1)["requests"][0]["id"] == request["id"]
    label = {"request_id": request["id"], "verdict": "not_relevant", "reviewer": "claimed"}
    send("labels", labels=[label])
    assert send("review/progress?reviewer=claimed", "GET")["answered"] == 1

    (judged,) = daemon.get("watches/verdicts", watch="cards", search=request["text"])["verdicts"]
    send(f"watches/verdicts/{judged['id']}?watch=cards", "PATCH", verdict="relevant", by="claimed")
    (judged,) = daemon.get("watches/verdicts", watch="cards", search=request["text"])["verdicts"]
    assert [(each["reviewer"], each["corrected_by"]) for each in judged["given"]] == [(name, name)]

    alert = daemon.get("inbox")["alerts"][0]["id"]
    action = send("inbox/actions", alerts=[alert], state="confirmed", analyst="claimed")["action"]
    send(f"inbox/actions/{action}/undo", analyst="claimed")
    (past,) = daemon.get(f"inbox/alerts/{alert}")["history"]
    assert (past["analyst"], past["undone_by"]) == (name, name)
    assert "claimed" not in reviewers(daemon)


def test_a_reviewer_is_asked_for_nothing_and_loses_no_answer_when_the_sign_in_ends(
    daemon, issuer, page
):
    page.set_extra_http_headers(bearer(issuer.identity("moderators")))
    page.goto(daemon.running.url)
    page.wait_for_url("**/review")
    shown(page)
    expect(page.locator("#visitor")).to_contain_text(NAME)
    expect(page.locator("#reviewer")).to_be_hidden()

    page.set_extra_http_headers(bearer(issuer.identity("moderators", exp=1)))
    page.keyboard.press("n")
    expect(page.locator("#connection")).to_contain_text("has ended. Answers not saved yet: 1.")
    again = page.get_by_role("link", name="Sign in again")
    expect(again).to_have_attribute("href", "/oauth2/sign_out")
    assert NAME not in reviewers(daemon)
    page.set_extra_http_headers(bearer(issuer.identity("moderators")))
    daemon.wait_for(lambda: NAME in reviewers(daemon))
    expect(page.locator("#connection")).to_be_hidden()
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_a_closed_page_and_a_refused_identity_say_why_and_ask_for_no_token(daemon, issuer, page):
    page.set_extra_http_headers(bearer(issuer.identity("moderators")))
    page.goto(f"{daemon.running.url}/inbox")
    expect(page.get_by_role("dialog").get_by_role("link")).to_have_text(["Review", "Sign out"])
    assert_accessible(page)
    page.set_extra_http_headers(bearer(issuer.identity("moderators", aud="another")))
    page.goto(f"{daemon.running.url}/review")
    expect(page.get_by_role("dialog")).to_contain_text("another audience")
    expect(page.locator("dialog input")).to_have_count(0)
