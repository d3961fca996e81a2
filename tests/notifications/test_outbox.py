"""The limit, summaries and back-off, on a clock that the tests set."""

import pytest

from scalstream.config.notifications import AppriseDestination, WebhookDestination
from scalstream.daemon.notifications.contents import linked
from scalstream.daemon.notifications.outbox import NotificationOutbox
from scalstream.daemon.notifications.retries import Retries
from scalstream.store import notifications
from scalstream.store.database import open_for_writing
from tests.notifications.receivers import KEY, alert, event

START = 1_800_000_000


def hook(name="hook", **settings):
    return WebhookDestination(name=name, url="unused", key=KEY, **{"limit": 3} | settings)


@pytest.fixture
def db(tmp_path):
    connection = open_for_writing(tmp_path / "state.db")
    yield connection
    connection.close()


def waiting(db, name="hook"):
    return [notifications.read(db, n).notification for n in notifications.waiting_for(db, name)]


def deliver(outbox, db, now):
    sent = waiting(db)
    for number in notifications.waiting_for(db, "hook"):
        outbox.note_delivery("hook", number)
    outbox.update(db, [], now)
    return sent


def alerts_told(sent):
    counted = (each.data.counts["cards"]["alert"] for each in sent if each.type == "summary")
    return sum(each.type == "alert" for each in sent) + sum(counted)


def test_a_flood_is_folded_into_one_summary_and_hides_no_event(db):
    outbox = NotificationOutbox([hook()], db)
    outbox.update(db, [*map(alert, range(500)), alert(priority="low"), event("campaign")], START)
    assert [each.data.id for each in deliver(outbox, db, START)] == ["a0", "a1", "a2", "campaign"]
    outbox.update(db, [alert(watch="malware")], START + 59)
    assert waiting(db) == []
    outbox = NotificationOutbox([hook()], db)  # as after a restart
    outbox.update(db, [], START + 60)
    (summary,) = deliver(outbox, db, START + 60)
    assert summary.data.counts == {"cards": {"alert": 497}, "malware": {"alert": 1}}
    outbox.update(db, [], START + 1000)
    assert waiting(db) == []
    assert (outbox.states["hook"].sent, outbox.states["hook"].folded) == (5, 498)


def test_a_long_outage_keeps_little_and_loses_no_count(db):
    outbox = NotificationOutbox([hook()], db)
    for minute in range(200):
        outbox.update(db, [alert(minute), alert(minute), event("surge")], START + 60 * minute)
    assert notifications.backlog(db, "hook").by_lane == {"alerts": 3, "events": 3, "summaries": 1}
    later = START + 60 * 200
    sent = deliver(outbox, db, later)
    assert alerts_told(sent + deliver(outbox, db, later)) == 400


def test_what_is_given_up_is_counted_once(db):
    outbox = NotificationOutbox([hook()], db)
    outbox.update(db, map(alert, range(10)), START)
    outbox.update(db, [], START + 60)
    numbers = notifications.waiting_for(db, "hook")
    outbox.note_delivery("hook", numbers[0])
    assert outbox.fold(db, numbers) == 3
    outbox.update(db, [], START + 120)
    (summary,) = waiting(db)
    assert summary.data.counts == {"cards": {"alert": 9}}


def test_a_clock_that_is_turned_back_does_not_silence_it(db):
    outbox = NotificationOutbox([hook()], db)
    outbox.update(db, map(alert, range(3)), START)
    deliver(outbox, db, START)
    outbox.update(db, [alert(9)], START - 86400)
    assert [each.data.id for each in waiting(db)] == ["a9"]


def test_each_destination_is_kept_only_what_it_asked_for(db):
    destinations = [
        hook("events", kinds=["surge"]),
        hook("malware", watches="malware"),
        hook("blind", include_text=False, kinds=["alert"]),
        AppriseDestination(name="chat", url="unused", kinds=["alert"]),
    ]
    made = [alert(text="x" * 5000, fields={"a": 1}), event("surge"), event("campaign")]
    NotificationOutbox(destinations, db).update(db, made, START)
    assert [each.type for each in waiting(db, "events")] == ["surge"]
    assert waiting(db, "malware") == []
    assert [(each.data.text, each.data.fields) for each in waiting(db, "blind")] == [("", {})]
    assert [(len(each.data.text), each.data.fields) for each in waiting(db, "chat")] == [(401, {})]


def test_a_removed_destination_leaves_nothing_behind(db):
    NotificationOutbox([hook(), hook("old")], db).update(db, [alert()], START)
    NotificationOutbox([hook()], db).drop_unconfigured(db)
    assert (len(waiting(db)), waiting(db, "old")) == (1, [])
    assert list(notifications.states(db)) == ["hook"]


def test_each_kind_links_to_its_page(db):
    made = [alert(), event("campaign", campaign_id="c1"), event("surge"), event("out_of_verdicts")]
    NotificationOutbox([hook()], db).update(db, made, START)
    assert [linked(each, "https://example.org/s").link for each in waiting(db)] == [
        f"https://example.org/s/{page}"
        for page in ("inbox?alert=a1", "inbox?campaign=c1", "inbox", "review")
    ]
    assert {linked(each, None).link for each in waiting(db)} == {None}


def test_waits_double_up_to_five_minutes_and_a_delivery_ends_them():
    retries = Retries()
    for most in (1, 2, 4, 8, 16, 32, 64, 128, 256, *[300] * 2000):
        retries.note_failure(1, "down", 0, now=0)
        assert 0.8 * most <= retries.paused_until <= most
    retries.note_delivery(1)
    assert retries.problem is None
    retries.note_failure(2, "down", 0, now=0)
    assert retries.due(2) <= 1


@pytest.mark.parametrize(("asked", "waited"), [(90, 90), (float("inf"), 3600)])
def test_a_receiver_can_ask_for_a_longer_wait(asked, waited):
    retries = Retries()
    retries.note_failure(1, "busy", asked, now=0)
    assert retries.due(1) == retries.due(2) == waited


def test_many_withdrawals_hide_no_other_event(db):
    made = [*(event("withdrawal", alert_id=f"a{number}") for number in range(9)), event("surge")]
    NotificationOutbox([hook()], db).update(db, made, START)
    assert [each.type for each in waiting(db)] == [*["withdrawal"] * 3, "surge"]
    assert linked(waiting(db)[0], "https://example.org").link.endswith("/inbox?alert=a0")
