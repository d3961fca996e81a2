import random

import pytest

from scalstream.engine.screening.arrivals import Arrival
from scalstream.messages import Alert, Event, LabelRequest
from tests.engine.rig import CARDS, STREAM, Rig, of
from tests.split.test_stale_policies import SplitRig

POST = (
    "stolen card dumps with cvv and fullz for sale tonight so write to me before they are all gone"
)
FORMS = pytest.mark.parametrize("screeners", [0, 2], ids=["one process", "split"])


def near_copies(count, start=0, post=POST, topics=frozenset(["cards"])):
    chance = random.Random(start)
    return [
        STREAM[0]._replace(
            id=f"c{n}",
            text=f"@u{chance.getrandbits(20)} {post} https://s.example/{n}",
            topics=topics,
        )
        for n in range(start, start + count)
    ]


def flood(rig, count, start=0, **how):
    """With the stream going on among them. Returns the messages."""
    before = len(rig.messages)
    for at in range(start, start + count, 100):
        rig.send(near_copies(100, at, **how) + STREAM[2000 + at // 2 : 2050 + at // 2])
        rig.answer_all()
    return rig.messages[before:]


def of_members(messages, kind):
    return [m for m in of(messages, kind, "cards") if m.document_id.startswith("c")]


@FORMS
def test_a_campaign_shares_an_id_takes_few_labels_and_still_counts_in_full(screeners):
    rig = SplitRig(screeners, window=10_000)
    rig.stream(2000)
    messages = flood(rig, 2000)
    alerts = of_members(messages, Alert)
    assert len(alerts) == 2000
    assert len({alert.campaign_id for alert in alerts}) <= max(screeners, 1)
    assert sum(alert.priority == "high" for alert in alerts) <= 30
    assert len(of_members(messages, LabelRequest)) <= 30
    others = [a for a in of(messages, Alert, "cards") if a.document_id.startswith("d")]
    assert all(alert.campaign_id == alert.group_id for alert in others)
    relevant = {each.id for each in STREAM[2000:3000] if "cards" in each.topics}
    assert len(relevant & {alert.document_id for alert in others}) >= 0.9 * len(relevant)

    (event,) = [e for e in of(messages, Event, "cards") if e.kind == "campaign"]
    assert event.campaign_id == alerts[-1].campaign_id
    truth = (2000 + sum("cards" in each.topics for each in STREAM[:3000])) / 5000
    estimate = rig.estimate("cards")
    assert estimate.prevalence.low <= truth <= estimate.prevalence.high
    assert estimate.prevalence.value == pytest.approx(truth, rel=0.05)
    assert estimate.high.recall.high < 0.2


@FORMS
def test_under_a_cap_a_campaign_leaves_room_for_five_blatant_threats(screeners):
    rig = SplitRig(screeners, [CARDS.model_copy(update={"max_alerts_per_day": 200})], window="7d")
    for _ in range(8):
        rig.stream(250)
        rig.now += 43_200
    before = len(rig.messages)
    for at in range(0, 2000, 100):
        rig.send(near_copies(100, at))
        rig.answer_all()
    blatant = [
        each._replace(id=f"blatant{n}", text=f"{each.text} stolen card dumps cvv skimmer")
        for n, each in enumerate(STREAM[3000:3005])
    ]
    rig.send(blatant)
    alerts = [a for a in of(rig.messages[before:], Alert, "cards") if a.trigger == "score"]
    assert {each.id for each in blatant} <= {alert.document_id for alert in alerts}
    assert len(alerts) <= 50


def test_a_campaign_outlasts_a_restart():
    rig = SplitRig(0, window=10_000)
    rig.stream(2000)
    name = of_members(flood(rig, 200), Alert)[-1].campaign_id
    rig.restart()
    messages = flood(rig, 200, start=200)
    assert {(a.campaign_id, a.priority) for a in of_members(messages, Alert)} == {(name, "low")}
    assert not [event for event in of(messages, Event, "cards") if event.kind == "campaign"]


def test_a_verdict_does_not_pass_to_a_near_copy():
    rig = SplitRig(0, window=10_000)
    rig.stream(2000)
    rig.send(near_copies(30, topics=frozenset()))
    assert of_members(rig.unanswered, LabelRequest)
    rig.answer_all()
    before = len(rig.messages)
    rig.send(near_copies(1, 30, post=f"{POST} skimmer"))
    assert of_members(rig.messages[before:], Alert)


def test_a_surge_and_a_lack_of_verdicts_are_each_told_once():
    rig = SplitRig(0, window=3000)
    rig.stream(3000)
    assert not of(rig.messages, Event, "cards")
    threats = [each for each in STREAM if "cards" in each.topics]
    for at in range(0, 300, 50):
        rig.send([e._replace(id=f"s{e.id}", text=f"{e.text} again") for e in threats[at : at + 50]])
        rig.send(STREAM[3000 + at : 3050 + at])
        rig.answer_all()
    assert rig.status("cards").surging
    for at in range(0, 1500, 250):
        rig.send([each._replace(text=f"{each.text} later") for each in STREAM[at : at + 250]])
    assert [event.kind for event in of(rig.messages, Event, "cards")] == [
        "surge",
        "out_of_verdicts",
    ]
    assert rig.status("cards").out_of_verdicts
    rig.answer_all()
    assert not rig.status("cards").out_of_verdicts


NOTICE = (
    "your order from our shop has been packed and will be sent to the address that you gave us"
    " within two working days so please keep this message until the parcel is with you"
)


@FORMS
def test_harmless_near_copies_do_not_silence_a_threat_among_them(screeners):
    rig = SplitRig(screeners, [CARDS.model_copy(update={"max_alerts_per_day": 600})], window="7d")
    for _ in range(8):
        rig.now += 43_200
        rig.stream(250)
    rig.send(near_copies(100, post=NOTICE, topics=frozenset()))
    before = len(rig.messages)
    rig.send(near_copies(1, 100, post=f"{NOTICE} stolen card dumps cvv"))
    assert [alert.priority for alert in of_members(rig.messages[before:], Alert)] == ["high"]


def test_a_campaign_that_formed_in_history_has_its_first_alerts():
    rig = SplitRig(0, window=10_000)
    rig.stream(2000)
    history = [Arrival(d.document, rig.now, 10**6 + at) for at, d in enumerate(near_copies(20))]
    rig.engine.ingest(history, rig.now, history=True)
    assert sum(a.priority == "high" for a in of_members(flood(rig, 100, 20), Alert)) == 3


@pytest.mark.parametrize("campaigns", [True, False])
def test_a_stream_of_one_template_is_estimated_as_any_other(campaigns):
    chance, rig = random.Random(0), Rig([CARDS.model_copy(update={"campaigns": campaigns})])
    subjects = ["late delivery", "wrong size", "refund wanted", "broken screen", "address change"]
    for at in range(0, 4000, 250):
        rig.send(
            [
                near_copies(1, n, f"{NOTICE} stolen card")[0]
                if chance.random() < 0.04
                else near_copies(1, n, f"{NOTICE} {chance.choice(subjects)}", frozenset())[0]
                for n in range(at, at + 250)
            ]
        )
        rig.answer_all()
    relevant = {f"c{n}" for n in range(2000, 4000) if rig.topics[f"c{n}"]}
    high = {a.document_id for a in of(rig.messages, Alert, "cards") if a.priority == "high"}
    estimate = rig.estimate("cards")
    assert relevant <= high
    assert estimate.recall.value > 0.9
    assert estimate.prevalence.low <= len(relevant) / 2000 <= estimate.prevalence.high


def test_each_of_many_campaigns_is_told_once_and_the_record_stays_bounded():
    rig = SplitRig(0, window=100_000)
    rig.stream(2000)
    posts = [f"{each.text} stolen card dumps cvv" for each in STREAM[3000:3600]]
    for turn in range(3):
        rig.send([c for n, p in enumerate(posts) for c in near_copies(7, 10**4 * turn + 7 * n, p)])
    told = [e.campaign_id for e in of(rig.messages, Event, "cards") if e.kind == "campaign"]
    assert len(told) == len(set(told)) == rig.engine.status(rig.now).campaigns == 500


def test_time_without_any_request_is_no_lack_of_verdicts():
    rig = Rig([CARDS], window="7d", budget={"labels_per_day": 300, "second_opinions": False})
    rig.stream(1000)
    rig.now += 26 * 3600
    rig.restart()
    rig.stream(250, answering=False)
    assert rig.unanswered
    assert not rig.status("cards").out_of_verdicts
