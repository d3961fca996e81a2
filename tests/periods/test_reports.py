import csv
import json
import re
import shutil
import sqlite3
import time
from collections import Counter
from contextlib import closing
from datetime import timedelta

import numpy as np
import pytest

from benchmarks.periods import scenario
from scalstream.config.loading import load_config
from scalstream.daemon.maintenance.forgetting import expire_text
from scalstream.daemon.stored_engine import open_engine
from scalstream.engine.screening.arrivals import Arrival
from scalstream.estimation.change import PeriodDraws, change_between
from scalstream.estimation.figures import Figures
from scalstream.messages import Interval, Label
from scalstream.periods.calendar import LocalTime
from scalstream.periods.reporting import PeriodReporter, ReportRequest
from scalstream.report.period_words import direction
from scalstream.store import period_segments, periods
from scripts.reference import ROOT
from scripts.sample_state import settle
from tests.daemon.test_on_files import write_config
from tests.faults.commands import command
from tests.periods.weeks import (
    CHANNELS,
    CONFIG,
    COPIED,
    DAY,
    MONDAY,
    RELEVANT,
    START,
    STREAM,
    between,
    machine_says,
    write_weeks,
)


def reported(config, by="week", zone="UTC", segments=False, since="2020", **more):
    settings = load_config(config)
    wanted = ReportRequest(LocalTime.named(zone, time.time()), by, since, **more)
    return PeriodReporter(settings.state, settings).report(wanted, segments).watches


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as opened:
        return list(csv.DictReader(opened))


def exported(config, folder, *more):
    command(config, "export-sample", folder / "sample.csv", *more)
    return rows(folder / "sample.csv")


def own(period):
    return between(period.start.timestamp(), period.end.timestamp())


def alerted(config):
    with closing(sqlite3.connect(load_config(config).state)) as db:
        sent = [
            json.loads(b) for (b,) in db.execute("SELECT body FROM outbox WHERE output='alerts'")
        ]
    return {alert["document_id"] for alert in sent if alert["trigger"] == "score"}


def test_each_week_has_its_own_figures_long_after_the_window(weeks):
    ((watch,), sent) = reported(weeks, segments=True), alerted(weeks)
    assert [p.first_day for p in watch.periods] == [MONDAY + timedelta(7 * n) for n in range(3)]
    for period in watch.periods:
        ids = {document.id for document in own(period)}
        assert (period.documents, period.alerts, period.whole) == (700, len(ids & sent), True)
        assert period.prevalence.value == pytest.approx(len(ids & RELEVANT) / 700, rel=0.25)
        by_channel = {s.value: s.documents for s in period.segments if s.field == "channel"}
        assert by_channel == Counter(d.attributes["channel"] for d in own(period))
        assert period.rules[0].hits == sum("cvv" in d.text.split() for d in own(period))
        views = sum(int(d.attributes["views"]) for d in own(period))
        assert period.weighted.total == pytest.approx(views, rel=0.01)
        assert period.weighted.prevalence.value == pytest.approx(period.prevalence.value, rel=0.4)
    first, second, third = watch.periods
    assert first.change is None
    assert direction(second.change.prevalence_ratio, 1) is None
    assert direction(third.change.prevalence_ratio, 1) == "rose"
    assert [p.prevalence for p in reported(weeks)[0].periods] == [
        p.prevalence for p in watch.periods
    ]


def test_days_are_exact_in_any_zone(weeks):
    days = reported(weeks, "day", "Kathmandu", until=str(MONDAY + timedelta(2)))[0].periods
    assert [day.documents for day in days] == [len(own(day)) for day in days] == [76, 100, 100]
    assert [day.whole for day in days] == [False, True, True]
    # The daemon stopped there on Sunday at two in the afternoon.
    assert [day.whole for day in reported(weeks, "day", "Honolulu")[0].periods[-2:]] == [
        True,
        False,
    ]


@pytest.mark.parametrize("reservoir", [10_000, 300])
def test_screeners_give_the_same_counts(tmp_path, reservoir):
    config = write_weeks(tmp_path, 3, screeners=1, config=f"reservoir_size = {reservoir}\n{CONFIG}")
    days = reported(config, "day", "Tokyo", segments=True)[0].periods
    assert sum(day.documents for day in days) == 300
    for day in days[:-1]:
        by_channel = {s.value: s.documents for s in day.segments if s.field == "channel"}
        assert sum(by_channel.values()) == day.documents
        if reservoir > 300:
            assert by_channel == Counter(d.attributes["channel"] for d in own(day))
    assert days[1].prevalence
    if reservoir > 300:
        hours = {row["hour"][11:13] for row in exported(config, tmp_path) if row["text"] == COPIED}
        assert hours <= {"18", "06"}


def test_the_command_writes_a_page_and_a_table(weeks, tmp_path):
    last = MONDAY + timedelta(14)
    said = command(weeks, "report", "--from", last, "--against", MONDAY, "--out", tmp_path / "q1")
    assert f"Prevalence rose from the week of {MONDAY.day} {MONDAY:%b %Y} to the week of" in said
    page, table = (tmp_path / "q1.html").read_text(), rows(tmp_path / "q1.csv")
    assert said.splitlines()[1].strip() in page
    assert "By channel" in page
    assert "<img" not in page
    assert Counter(row["kind"] for row in table) == {
        "all": 1,
        "segment": 5,
        "rule": 1,
        "weighted": 1,
    }
    assert (table[0]["first_day"], table[0]["compared_with"]) == (str(last), str(MONDAY))
    assert 1 < float(table[0]["prevalence_ratio_low"]) < float(table[0]["prevalence_ratio_high"])
    assert "'=1+1" in {row["value"] for row in table}


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["report", "--from", "2020", "--to", "2020"], f"The record runs from {MONDAY}"),
        (["report", "--against", "2020-03-04"], "for the week of 2 Mar 2020, to compare with"),
        (["report", "--watch", "other"], "no watch named 'other'"),
        (["report", "--time-zone", "Olympus"], "not a time zone"),
        (["export-sample", "sample.xlsx"], "should end in .csv"),
        (["export-sample", "sample.csv", "--to", "2020"], "Nothing is on record"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(weeks, tmp_path, monkeypatch, arguments, reason):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=reason):
        command(weeks, *arguments)
    assert not list(tmp_path.iterdir())


def test_a_change_is_found_across_an_empty_week(own_weeks, tmp_path):
    with closing(sqlite3.connect(load_config(own_weeks).state)) as db, db:
        second = START + 7 * DAY, START + 14 * DAY
        db.execute("DELETE FROM period_counts WHERE hour >= ? AND hour < ?", second)
    options = "report", "--out", tmp_path / "gap"
    assert f"rose from the week of {MONDAY.day} {MONDAY:%b}" in command(own_weeks, *options)
    notes = [row["note"] for row in rows(tmp_path / "gap.csv") if row["kind"] == "all"]
    assert notes == ["", "No document arrived.", ""]
    said = command(own_weeks, *options, "--against", MONDAY + timedelta(7))
    assert "Nothing can be compared with the week of" in said


def test_the_example_in_the_docs_gets_the_truth_from_the_export(weeks, tmp_path, monkeypatch):
    sample, sent = exported(weeks, tmp_path), alerted(weeks)
    documents = {arrival.document.id: arrival.document for arrival, _ in STREAM}
    for row in (row for row in sample if row["text"] != COPIED):
        _, text, fields, _, _, attributes = documents[row["document_id"]]
        assert (row["text"], row["fields.author"]) == (text, f"'{fields['author']}")
        assert row["fields.channel"].removeprefix("'") == attributes["channel"]
        assert float(row["weight"]) == int(attributes["views"])
        assert row["relevant"] == str(int(row["document_id"] in RELEVANT))
        assert row["alerted"] == str(int(row["document_id"] in sent))
    assert sum(float(row["copies"]) for row in sample if row["text"] == COPIED) == 14

    monkeypatch.chdir(tmp_path)
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/reports.md").read_text(), re.S)
    exec(example.replace("stolen-cards", "cards"), found := {})
    assert found["prevalence"] == pytest.approx(len(RELEVANT) / len(STREAM), rel=0.2)
    assert found["recall"] == pytest.approx(len(RELEVANT & sent) / len(RELEVANT), abs=0.1)
    assert list(found["share_by_channel"]) == pytest.approx([1 / len(CHANNELS)] * 3, abs=0.15)


def test_draws_after_a_burst_count_in_their_own_hours_with_their_raised_chances(tmp_path):
    daily = CONFIG.replace("label_share = 0.15", "labels_per_day = 120")
    config, now = write_weeks(tmp_path, 0, config=daily), START + 3 * DAY
    with open_engine(load_config(config)) as stored:
        stored.engine.ingest([arrival for arrival, _ in STREAM[:300]], now)
        stored.commit()
        before = {
            row["text_number"]: float(row["draw_chance"]) for row in exported(config, tmp_path)
        }
        stored.engine.publish_estimates(now)
        stored.commit()
        cases = {str(r.key): json.loads(r.body) for r in stored.store.records() if r.kind == "case"}
    after = {row["text_number"]: row for row in exported(config, tmp_path)}
    assert len(after) > len(before) > 0
    assert any(float(after[number]["draw_chance"]) > old for number, old in before.items())
    for number, row in after.items():
        assert float(row["draw_chance"]) == cases[number]["chance"]
        if row["text"] != COPIED:
            assert row["day"] == str(MONDAY + timedelta(int(row["document_id"][1:]) // 100))


def test_a_machines_answers_are_kept_with_each_period_and_people_correct_them(tmp_path):
    config = CONFIG.replace(
        "window = 1000", 'window = 300\nmachine = {share = 0.8, reviewers = ["m"]}'
    )
    config = write_weeks(tmp_path, 7, config=config)
    (week,), sample = reported(config)[0].periods, exported(config, tmp_path)
    true = len({document.id for document in own(week)} & RELEVANT) / 700
    assert week.prevalence.value == pytest.approx(true, rel=0.3)
    answered = [row for row in sample if row["machine"]]
    assert len(answered) > 0.6 * len(sample)
    assert str(MONDAY) in {row["day"] for row in answered}
    for row in answered:
        assert (row["machine"] == "yes") == (machine_says(row["document_id"]) == "relevant") or row[
            "text"
        ] == COPIED
        assert row["relevant"] == str(int(row["document_id"] in RELEVANT))


def test_a_late_change_of_mind_reaches_its_period(own_weeks, tmp_path):
    row = next(r for r in exported(own_weeks, tmp_path) if r["relevant"] == "1" != r["chance"])
    before = reported(own_weeks)[0].periods[0].relevant_found
    with open_engine(load_config(own_weeks)) as stored:
        stored.engine.amend_verdict(
            "cards", int(row["text_number"]), "not_relevant", None, time.time()
        )
        stored.commit()
    assert reported(own_weeks)[0].periods[0].relevant_found == before - 1


def test_edits_are_marked_and_a_redefinition_starts_afresh(own_weeks):
    settings, now = load_config(own_weeks), START + 21 * DAY
    with open_engine(settings) as stored:
        edited = settings.watches[0].model_copy(update={"query": "a secret plan", "target": 0.8})
        stored.engine.set_watches([edited], now - 7200)
        stored.engine.set_watches([edited.model_copy(update={"definition": 2})], now - 60)
        stored.engine.ingest([Arrival(STREAM[0][0].document, now - 30, 10**6)], now)
        stored.commit()
    new, old = reported(own_weeks)
    assert [(w.definition, w.retired, len(w.periods)) for w in (new, old)] == [
        (2, False, 1),
        (1, True, 3),
    ]
    assert [mark.change for mark in old.periods[2].marks] == ["edited: query, target", "redefined"]
    assert [period.change.marked for period in old.periods[1:]] == [False, True]
    assert (new.periods[0].documents, new.periods[0].change, new.compared) == (1, None, None)


def test_forget_reaches_periods_and_the_export(own_weeks, tmp_path):
    row = next(r for r in exported(own_weeks, tmp_path) if r["relevant"] == "1")
    before = reported(own_weeks)[0].periods[0]
    command(own_weeks, "forget", row["document_id"])
    after = reported(own_weeks, segments=True, until=str(MONDAY))[0].periods[0]
    assert (after.documents, after.verdicts, after.unanswered) == (700, before.verdicts - 1, 1)
    left = next(r for r in exported(own_weeks, tmp_path) if r["text_number"] == row["text_number"])
    personal = "text", "document_id", "fields.author", "fields.channel", "weight", "relevant"
    assert [left[name] for name in personal] == [""] * len(personal)


def test_keep_text_takes_texts_and_segments_and_leaves_the_figures(own_weeks, tmp_path):
    before, settings = reported(own_weeks)[0].periods, load_config(own_weeks)
    with open_engine(settings.model_copy(update={"keep_text": timedelta(14)})) as stored:
        expire_text(stored, START + 21 * DAY)
    after = reported(own_weeks, segments=True)[0].periods
    assert [p.prevalence for p in after] == [p.prevalence for p in before]
    assert [bool(p.segments) for p in after] == [False, True, True]
    old = exported(own_weeks, tmp_path, "--to", MONDAY + timedelta(5))
    assert {row["text"] for row in old} == {"", COPIED}
    assert {row["fields.channel"] for row in old if not row["text"]} == {""}
    assert {row["relevant"] for row in old} == {"0", "1"}


@pytest.mark.parametrize("limit", ["age", "period_counts", "period_sightings"])
def test_the_oldest_hours_go_whole(own_weeks, monkeypatch, limit):
    monkeypatch.setattr(periods, "MOST_ROWS", {} if limit == "age" else {limit: 100})
    monkeypatch.setattr(period_segments, "MOST_SEGMENT_BYTES", 3000)
    with open_engine(load_config(own_weeks)) as stored:
        stored.store.prune_periods(START + 15.5 * DAY if limit == "age" else 0)
        with stored.store.transaction() as db:
            asked = "sum(length(body)) FROM period_segments", "count(*) FROM period_outcomes"
            size, outcomes = (db.execute(f"SELECT {each}").fetchone()[0] for each in asked)
            cases = db.execute("SELECT count(DISTINCT case_number) FROM period_sightings")
            assert 0 < size <= 3000
            assert cases.fetchone() == (outcomes,)
    oldest = reported(own_weeks)[0].periods[0]
    assert oldest.first_day > MONDAY
    assert (oldest.whole, oldest.documents < 700, bool(oldest.prevalence)) == (False, True, True)


def test_a_released_state_has_periods_from_the_upgrade_on(tmp_path):
    shutil.copy(ROOT / "tests/store/format-1.db", tmp_path / "scalstream.db")
    config, now = write_config(tmp_path), time.time()
    with pytest.raises(ValueError, match="No period is on record yet"):
        command(config, "report", "--out", tmp_path)
    with open_engine(load_config(config)) as stored:
        stored.engine.ingest([arrival._replace(time=now) for arrival, _ in STREAM[400:700]], now)
        settle(stored, now)
        for request in stored.engine.lease("simulated", 1000, now):
            verdict = "relevant" if request.document_id in RELEVANT else "not_relevant"
            stored.engine.label(Label(request_id=request.id, verdict=verdict), now)
        stored.commit()
    (period,) = reported(config)[0].periods
    assert (period.documents, period.whole, bool(period.prevalence)) == (300, False, True)
    assert len(exported(config, tmp_path)) >= period.verdicts > 0


@pytest.mark.parametrize(("after", "called"), [(57, None), (62, "rose"), (26, None), (22, "fell")])
def test_exact_counts_must_differ_by_more_than_chance(after, called):
    """From 40, an exact binomial test gives p = 0.10, 0.04, 0.11 and 0.03."""

    def counted(relevant):
        share = Interval(value=relevant / 1e4, low=relevant / 1e4, high=relevant / 1e4)
        return PeriodDraws(1e4, 0, Figures(share, share), np.array([relevant]), np.zeros(1))

    change = change_between(counted(40.0), counted(float(after)), np.random.default_rng(0))
    assert direction(change.prevalence, 1) == called


def test_the_scenario_finds_a_doubling_and_nothing_else():
    scores = scenario([0], per_week=1500, label_share=0.2, prevalence=0.05, window=25_000)
    assert scores["called_while_learning"] == scores["called_when_steady"] == [False]
    assert scores["doubling_found"] == [True]
