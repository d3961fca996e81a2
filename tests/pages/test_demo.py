import re

import pytest
from playwright.sync_api import expect

from tests.file_review.commands import scalstream, serving


@pytest.mark.slow
def test_the_demo_comes_alive_lets_the_user_label_and_leaves_nothing(tmp_path, page, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with serving(tmp_path, "demo", "--serve") as demo:
        page.goto(demo.links[0])
        expect(page.locator("#headline")).to_have_text(re.compile("^About"), timeout=240_000)
        page.get_by_role("link", name=re.compile("^Review")).click()
        page.get_by_label("Your name").fill("visitor")
        page.keyboard.press("Enter")
        expect(page.locator("#text")).to_be_visible()
        page.keyboard.press("n")
        expect(page.locator("#count")).to_contain_text("1 done")
        assert "stolen-cards" in scalstream(tmp_path, "status").stdout
        assert list(tmp_path.glob("scalstream-demo-*"))
        assert "Traceback" not in demo.interrupt()
    assert not list(tmp_path.glob("scalstream-demo-*"))
    assert "no demo is running" in scalstream(tmp_path, "status", "--demo").stderr
