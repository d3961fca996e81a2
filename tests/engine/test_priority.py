from functools import cache
from statistics import fmean

import pytest

from benchmarks.streams import QUERY, WATCH, stream
from scalstream.config.engine import Watch
from scalstream.engine.screening.arrivals import Arrival
from scalstream.messages import Alert, LabelRequest
from tests.engine.rig import CARDS, STREAM, Rig, of
from tests.split.test_stale_policies import SplitRig

DAY, DAILY, ALLOWANCE = 86_400, 1000, 20
QUIET, BURST = range(10, 13), 13


@cache
def fortnight(screeners):
    """The rig, and each day's alerts with their truth."""

    def shares(places):
        days = places // DAILY
        return {"known": 0.04 * ((days < QUIET[0]) | (days > QUIET[-1])) + 0.1 * (days == BURST)}

    watch = Watch(name=WATCH, query=QUERY, priority_alerts_per_day=ALLOWANCE)
    rig = SplitRig(screeners, [watch], window="7d", budget={"label_share": 0.08})
    made, days = list(stream(14 * DAILY, shares, 0)), []
    for day in range(14):
        before = len(rig.messages)
        for at in range(day * DAILY, (day + 1) * DAILY, DAILY // 5):
            rig.now += DAY / 5
            rig.send(made[at : at + DAILY // 5])
            rig.answer_all()
        alerts = [a for a in of(rig.messages[before:], Alert, WATCH) if a.trigger == "score"]
        days.append([(alert, bool(rig.topics[alert.document_id])) for alert in alerts])
    return rig, days


def high(day):
    return [relevant for alert, relevant in day if alert.priority == "high"]


@pytest.mark.parametrize("screeners", [0, 2])
def test_the_likeliest_are_high_and_a_burst_draws_on_what_quiet_days_saved(screeners):
    _, days = fortnight(screeners)
    assert sum(len(high(day)) for day in days) <= 15 * ALLOWANCE
    assert fmean(len(high(day)) for day in days[3:10]) == pytest.approx(ALLOWANCE, rel=0.3)
    assert fmean(relevant for day in days[3:10] for relevant in high(day)) > 0.85
    assert fmean(len(high(days[day])) for day in QUIET) < ALLOWANCE / 2
    assert len(high(days[BURST])) > 2 * ALLOWANCE


def test_probabilities_add_up_to_the_relevant_alerts():
    alerts = [each for day in fortnight(0)[1][2:10] for each in day]
    for low, high_end in ((0, 0.5), (0.5, 1.1)):
        some = [
            (a.probability, relevant) for a, relevant in alerts if low <= a.probability < high_end
        ]
        expected, found = map(sum, zip(*some, strict=True))
        assert expected == pytest.approx(found, rel=0.15, abs=20)


def test_the_estimate_gives_the_high_ones_figures_and_the_tradeoff():
    rig, days = fortnight(0)
    estimate = rig.estimate(WATCH)
    sent = [each for day in days for each in day if each[0].time >= estimate.window_start]
    assert estimate.high.alerts == len(high(sent))
    assert estimate.high.precision.low <= fmean(high(sent)) <= estimate.high.precision.high
    assert estimate.high.recall.value < estimate.recall.value
    recalls = [point.recall.value for point in estimate.tradeoff]
    assert recalls == sorted(recalls)
    assert (recalls[-1], estimate.tradeoff[-1].alert_share) == (1, 1)
    assert estimate.tradeoff[-1].alerts_per_day == pytest.approx(DAILY, rel=0.1)


def test_without_an_allowance_all_are_high_and_status_gives_the_share_that_alerts():
    rig = Rig([CARDS], window=2500)
    rig.stream(2000)
    alerts = [a for a in of(rig.stream(500), Alert, "cards") if a.trigger == "score"]
    assert {alert.priority for alert in alerts} == {"high"}
    assert rig.status("cards").alert_share == len(alerts) / 500


def test_a_days_budget_is_not_asked_in_the_first_minute():
    rig = Rig([CARDS], window="7d", budget={"labels_per_day": 300, "second_opinions": False})

    def asked():
        status = rig.engine.status(rig.now)
        spent = sum(status.watches[0].labels_requested.values())
        assert spent == len(of(rig.messages, LabelRequest, "cards")) <= status.labels_allowed + 1e-6
        return spent

    for _ in range(8):
        rig.now += 5
        rig.stream(250)
    rig.now += 20
    rig.settle()
    rig.answer_all()
    first_minute = asked()
    for at in range(2000, 4000, 40):
        rig.now += DAY / 50
        rig.send(STREAM[at : at + 40])
        rig.answer_all()
    assert 30 <= first_minute <= 150
    assert asked() - first_minute >= 120
    assert asked() == pytest.approx(rig.engine.status(rig.now).labels_allowed, rel=0.35)


def test_after_history_the_window_starts_with_the_documents_that_are_described():
    rig = Rig([CARDS], window="7d")
    history = [Arrival(d.document, rig.now - 5000 + at, at) for at, d in enumerate(STREAM[:1000])]
    rig.topics, rig.sent = {each.id: each.topics for each in STREAM}, 1000
    rig.engine.ingest(history, rig.now, history=True)
    rig.stream(500)
    estimate = rig.estimate("cards")
    assert (estimate.documents, estimate.window_start.timestamp()) == (500, rig.now)


def test_screeners_go_on_sending_high_alerts_while_the_coordinator_is_away():
    rig = SplitRig(1, [CARDS.model_copy(update={"priority_alerts_per_day": 5})], window="7d")
    for day in range(16):
        rig.fresh, before = day < 4, len(rig.messages)
        rig.now += DAY
        rig.stream(250, answering=rig.fresh)
        sent = [a for a in of(rig.messages[before:], Alert, "cards") if a.priority == "high"]
    assert 1 <= len(sent) <= 20
