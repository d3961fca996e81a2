"""Periods over HTTP and on the dashboard, from one real daemon."""

import shutil
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from tests.daemon.served import TOKENS
from tests.faults.commands import running
from tests.pages.conftest import browser, page  # noqa: F401
from tests.periods.weeks import CHANNELS, MONDAY


@pytest.fixture(scope="module")
def daemon(weeks, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    shutil.copytree(weeks.parent, folder, dirs_exist_ok=True)
    tokens = ", ".join(f'{{role = "{role}", token = "{token}"}}' for role, token in TOKENS.items())
    (config := folder / weeks.name).write_text(f"http.tokens = [{tokens}]\n{weeks.read_text()}")
    with running(config) as served:
        served.client.headers["Authorization"] = f"Bearer {TOKENS['viewer']}"
        yield served


def test_the_routes_answer_viewers_and_refuse_reviewers_and_bad_queries(daemon):
    (watch,) = daemon.get("periods", **{"from": str(MONDAY), "to": str(MONDAY)})["watches"]
    assert [(p["documents"], len(p["segments"])) for p in watch["periods"]] == [(700, 5)]
    reviewer = {"Authorization": f"Bearer {TOKENS['reviewer']}"}
    for path in ("v1/periods", "v1/periods/report", "v1/periods/sample", "pages/periods"):
        assert daemon.client.get(f"/api/{path}", headers=reviewer).status_code == 403
        for query, status in {"from=soon": 422, "since=today": 422, "watch=x": 404}.items():
            assert daemon.client.get(f"/api/{path}?{query}").status_code == status


def test_the_dashboard_shows_periods_and_hands_out_the_files(daemon, page, tmp_path):  # noqa: F811
    page.goto(f"{daemon.running.url}/#token={TOKENS['viewer']}")
    expect(page.locator("#period-headline")).to_contain_text("Prevalence rose")
    expect(page.locator("#period-rows tbody th")).to_have_count(3)
    expect(page.locator("#period-prevalence circle")).to_have_count(3)

    page.get_by_label("To", exact=True).fill("<b>soon")
    page.keyboard.press("Enter")
    expect(page.locator("#period-problem")).to_contain_text("cannot read '<b>soon' as a date")
    page.get_by_label("To", exact=True).fill(f"{MONDAY + timedelta(8):%d %b}")
    page.keyboard.press("Enter")
    expect(page.locator("#period-headline")).to_contain_text("No clear change in prevalence")
    expect(page.locator("#period-problem")).to_be_hidden()

    files = {}
    for name in ("Download as a page", "As CSV", "The sample"):
        with page.expect_download() as download:
            page.get_by_role("button", name=name).click()
        download.value.save_as(files.setdefault(name, tmp_path / download.value.suggested_filename))
    assert files["As CSV"].read_text().count('"all"') == 2
    assert '"cards",1,1400,' in files["The sample"].read_text()
    page.goto(files["Download as a page"].as_uri())
    assert CHANNELS[2] in page.locator("details[open]").inner_text()
