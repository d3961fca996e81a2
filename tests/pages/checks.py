"""What every page is held to."""

from axe_playwright_python.sync_playwright import Axe

HOSTILE = (
    '<img src=x onerror="window.ran=1"><script>window.ran=1</script></div></textarea>'
    '<a href="javascript:window.ran=1" id="planted">&lt;b&gt;</a> {{7*7}} ${7*7}'
)


def assert_markup_stayed_text(page):
    assert HOSTILE in page.locator("body").inner_text()
    assert page.locator("#planted, img[src=x]").count() == 0
    assert page.evaluate("() => window.ran") is None


def assert_accessible(page):
    """No axe violation and no sideways scrolling, light on a laptop and dark on a phone."""
    for scheme, width in (("dark", 360), ("light", 1280)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        found = Axe().run(page)
        assert found.violations_count == 0, found.generate_report()
        page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")


def tab_to(page, control):
    """Reach a control with the Tab key alone."""
    control.wait_for()
    for _ in range(60):
        if control.evaluate("node => node === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reaches {control}")
