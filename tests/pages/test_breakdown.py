"""Segments, rules and weights, from a record's fields to the dashboard, metrics and `status`."""

from datetime import UTC, datetime

from playwright.sync_api import expect

from scalstream.cli.sentences import describe_daemon
from scalstream.report.document import render_report
from tests.daemon.served import served
from tests.daemon.synthetic import QUERIES, documents
from tests.pages.checks import HOSTILE, assert_accessible, assert_markup_stayed_text

RULES = [{"name": "keywords", "words": ["CVV", "full*"]}, {"name": HOSTILE, "field": "flag"}]
WATCH = {"name": "cards", "query": QUERIES["cards"], "rules": RULES}


def test_a_record_s_fields_reach_every_place_that_shows_figures(tmp_path, page):
    made = documents(1200)
    records = [
        {
            "id": each.id,
            "text": each.text,
            "where": {"channel": HOSTILE if at % 3 else 7},
            "flag": at % 10 == 0,
            "views": "many" if at % 100 == 0 else at,
        }
        for at, each in enumerate(made)
    ]
    settings = {"watches": [WATCH], "segments": ["where.channel"], "weight": "views"}
    with served(tmp_path, **settings) as daemon:
        daemon.truth = {each.id: each.topics for each in made}
        for start in range(0, len(records), 300):
            daemon.send_records(records[start : start + 300])
            daemon.review()

        def has_figures():
            daemon.review()
            estimate = daemon.watch("cards")["stream_estimate"]
            return estimate and estimate["documents"] == 1200 and estimate["weighted"]["recall"]

        daemon.wait_for(has_figures)
        metrics, snapshot = daemon.metrics(), daemon.running.view.snapshot()
        assert metrics["segment_documents", "where.channel", "7", "cards"] == 400
        assert metrics["segment_documents", HOSTILE, "hit", "cards"] == 120
        assert metrics["weight_bad_documents", "cards"] == 12
        assert metrics["rule_precision_lower_ratio", "keywords", "cards"] > 0.5
        assert 0 < metrics["weighted_prevalence_ratio", "cards"] < 0.3

        lines = describe_daemon(snapshot, True, datetime.now(UTC))
        assert any(line.split()[:2] == ["7", "400"] for line in lines)
        assert any(line.endswith("not a number: 12.") for line in lines)

        page.goto(daemon.running.url)
        table = page.get_by_role("group", name="By where.channel")
        expect(table.get_by_role("rowheader")).to_have_text([HOSTILE[:100], "7"])
        expect(page.get_by_role("group", name="Your rules")).to_contain_text("keywords")
        assert_markup_stayed_text(page)
        assert_accessible(page)
        page.set_viewport_size({"width": 390, "height": 800})
        for each in page.locator(".figure-table").all():
            assert each.evaluate("table => table.scrollWidth <= table.clientWidth")

    report = tmp_path / "report.html"
    report.write_text(render_report("Report", [snapshot.engine.watches[0].stream_estimate]))
    page.goto(report.as_uri())
    expect(page.get_by_role("heading", name="Weighted by views")).to_be_visible()
    assert_markup_stayed_text(page)
