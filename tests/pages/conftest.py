import shutil
import time
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from scalstream.offline.file_review.plan import prepare
from scalstream.offline.file_review.review import FileReview
from scalstream.offline.local_review.serving import link, review_app, serving
from scalstream.offline.local_review.store import ReviewStore
from tests.file_review import commands

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        yield launched
        launched.close()


@pytest.fixture
def page(browser):
    """An uncaught error, a breach of the policy or an outside request fails the test."""
    context = browser.new_context(viewport={"width": 1280, "height": 800})
    tab, faults = context.new_page(), []

    def check_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "file:", "blob:")):
            faults.append(request.url)

    tab.set_default_timeout(60_000)
    tab.on("pageerror", lambda error: faults.append(str(error)))
    tab.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    tab.on("request", check_request)
    yield tab
    context.close()
    assert not faults


@pytest.fixture
def review(tmp_path, page):
    """Opens a review of these rows in the page. Returns the job, and its journal."""
    with ReviewStore(tmp_path / "review.db") as store, ExitStack() as servers:

        def start(rows, signed_in=True, clock=time.monotonic, **options):
            path = commands.write_table(tmp_path / "posts.csv", rows)
            plan, documents, _ = prepare(
                path, tmp_path / "none", {"query": "stolen cards"} | options
            )
            work = FileReview(store, plan, documents, clock)
            address = servers.enter_context(serving(review_app(work, work.token)))
            page.goto(link(address, work.token, "first") if signed_in else address)
            return work, store

        yield start
