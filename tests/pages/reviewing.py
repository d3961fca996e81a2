"""A small file to review, and a reviewer who judges it by keyboard."""

from playwright.sync_api import expect

TEXTS = [f"stolen card dumps, lot {n}" if n < 4 else f"bread recipe {n}" for n in range(14)]
ROWS = [["text"], *([text] for text in TEXTS)]


def shown(page):
    expect(page.locator("#text")).to_be_visible()
    return page.locator("#text").inner_text()


def judge(page, count):
    for _ in range(count):
        page.keyboard.press("r" if "stolen" in shown(page) else "n")
