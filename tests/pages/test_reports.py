from playwright.sync_api import expect

from scalstream.offline.context_study.analysis import analyse
from scalstream.offline.context_study.results import write_report
from scalstream.offline.context_study.simulated import simulate
from scalstream.offline.simulation.reviewers import Habits
from scalstream.report.document import Gain, Truth, render_report
from tests.pages.checks import HOSTILE, assert_accessible, assert_markup_stayed_text, tab_to
from tests.report.test_report import estimate
from tests.study.designs import plain_design


def check(page, path):
    page.goto(path.as_uri())
    table = page.locator("details table").first
    expect(table).to_be_hidden()
    tab_to(page, page.locator("summary").first)
    page.keyboard.press("Enter")
    expect(table).to_be_visible()
    assert_markup_stayed_text(page)
    assert_accessible(page)


def test_the_report_of_estimates(page, tmp_path):
    estimates = [
        estimate(
            id=f"{watch}{step}", watch=watch, documents_seen=100_000 * step, warnings=[HOSTILE]
        )
        for watch in (HOSTILE, "بطاقات")
        for step in (1, 2, 3)
    ]
    report = render_report(
        HOSTILE,
        estimates,
        note=HOSTILE,
        facts={HOSTILE: HOSTILE},
        queries={"بطاقات": HOSTILE},
        truths={each.id: Truth(0.004, 0.9, 0.3) for each in estimates},
        gains={HOSTILE: Gain([1, 5], [1, 3])},
    )
    (tmp_path / "report.html").write_text(report, encoding="utf-8")
    check(page, tmp_path / "report.html")
    assert page.get_by_role("img").count() == 7


def test_the_report_of_a_study(page, tmp_path):
    design = plain_design(reviewers=6, name=HOSTILE)
    findings = analyse(design, simulate(design, Habits(strictness=0.5), seed=0))
    write_report(tmp_path / "report.html", findings, "Simulated.", {"Corpus": HOSTILE})
    check(page, tmp_path / "report.html")
