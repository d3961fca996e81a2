"""Notifications from the real daemon and its commands."""

import json
import signal
import time

import pytest

from scalstream.config.loading import load_config
from scalstream.daemon.doctor.destinations import check_destinations
from scalstream.daemon.maintenance.forgetting import expire_text
from scalstream.daemon.notifications import retries
from scalstream.daemon.notifications.notifier import GIVE_UP_SECONDS, Notifier
from scalstream.daemon.stored_engine import open_engine
from scalstream.store import notifications
from scalstream.store.database import read_only
from scripts.daemon_process import DaemonProcess
from tests.daemon.synthetic import documents, lines
from tests.daemon.test_on_files import append, output, write_config
from tests.faults.commands import command, run_to_the_end, running
from tests.faults.test_forgetting import PRIVATE, feed, private_lines, stored_bytes
from tests.notifications.receivers import (
    HIDDEN,
    KEY,
    apprise_table,
    closed_port,
    http_receiver,
    mail_receiver,
    wait_for,
    webhook_table,
)
from tests.split.site import Site, count_to, send

FOLLOW = "files.follow = true\n"
PUBLIC = 'http.public_url = "https://example.org/scalstream/"\n'


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_WAIT_SECONDS", 0.02)
    monkeypatch.setattr(retries, "LONGEST_WAIT_SECONDS", 0.2)


def high_alerts(folder):
    return [each for each in output(folder, "alerts") if each["priority"] == "high"]


def alerts_told(receiver):
    summaries = {each["data"]["id"]: each["data"] for each in receiver.taken("summary")}
    counted = sum(each["counts"]["cards"].get("alert", 0) for each in summaries.values())
    return counted + len({each["data"]["id"] for each in receiver.taken("alert")})


def waiting_count(folder):
    with read_only(folder / "scalstream.db") as db:
        return len(notifications.waiting_for(db, "hook"))


def test_a_run_on_a_file_tells_each_destination_before_it_ends(tmp_path, receiver, caplog):
    flood = "stolen card dumps for sale with fresh cvv and fullz from our skimmer, lot {}"
    copies = "".join(json.dumps({"text": flood.format(n)}) + "\n" for n in range(30))
    append(tmp_path / "posts.jsonl", lines(documents(400)) + copies)
    with mail_receiver() as mailbox, closed_port() as port:
        tables = webhook_table("hook", receiver.url) + apprise_table("mail", mailbox.url, "limit=2")
        tables += webhook_table("dead", f"http://127.0.0.1:{port}")
        run_to_the_end(write_config(tmp_path, PUBLIC + tables))
    high, inbox = high_alerts(tmp_path), "https://example.org/scalstream/inbox"
    assert 2 < len(high) < len(output(tmp_path, "alerts"))
    assert [(each["data"], each["link"]) for each in receiver.taken("alert")] == [
        (each, f"{inbox}?alert={each['id']}") for each in high
    ]
    (campaign,), (event,) = receiver.taken("campaign"), output(tmp_path, "events")
    assert (campaign["data"], campaign["link"]) == (
        event,
        f"{inbox}?campaign={event['campaign_id']}",
    )
    assert sorted(mail["subject"] for mail in mailbox.mails) == [
        f"{len(high) - 2} more from scalstream",
        *["Alert on cards"] * 2,
        "Campaign on cards",
    ]
    assert "a destination is failing" in caplog.messages


def test_dead_and_silent_receivers_hold_up_nothing_and_a_kill_loses_nothing(tmp_path, receiver):
    append(tmp_path / "posts.jsonl", lines(documents(600)))
    with http_receiver(503) as dead, http_receiver() as silent:
        silent.answering.clear()
        tables = webhook_table("hook", receiver.url) + webhook_table("silent", silent.url)
        tables += webhook_table("dead", dead.url, 'limit = 4\nperiod = "1s"')
        config = write_config(tmp_path, FOLLOW + tables)
        with DaemonProcess(config) as daemon:
            daemon.wait_for(lambda: daemon.metric("documents_total") == 600)
            daemon.wait_for(lambda: daemon.metric("unsent_messages") == 0)
            high = len(high_alerts(tmp_path))
            assert high > 4
            daemon.wait_for(lambda: daemon.metric("notifications_sent_total", "hook") == high)
            daemon.wait_for(lambda: daemon.metric("notifications_waiting", "dead") == 4 + 1)
            daemon.wait_for(lambda: daemon.metric("notification_failures_total", "dead"))
            metrics = daemon.metrics()
            assert metrics["notifications_folded_total", "dead"] == high - 4
            assert metrics["notifications_waiting", "silent"] == high
            assert metrics["notification_wait_seconds", "silent"] > 0
            assert [metrics["destination_working", name] for name in ("hook", "dead")] == [1, 0]
            assert daemon.is_ready()
            status, as_json = command(config, "status"), command(config, "status", "--json")
            assert f"Notifications to hook: {high} sent." in status
            assert "NOT DELIVERED (dead): it answered 503 Service Unavailable." in status
            assert json.loads(as_json)["destinations"][2]["waiting"] == 5
            shown = status + as_json + daemon.request("GET", "/metrics").text
            daemon.stop(signal.SIGKILL)

        shown += daemon.log.read_text() + stored_bytes(tmp_path).decode("latin-1")
        assert daemon.events("a destination is failing")[0]["destination"] == "dead"
        for secret in (HIDDEN, KEY[6:].lower(), f"127.0.0.1:{dead.server_port}"):
            assert secret not in shown.lower()
        dead.status = 200
        silent.answering.set()
        with running(config) as again:
            again.wait_for(lambda: alerts_told(dead) == alerts_told(silent) == high)
    assert len(receiver.requests) == high


def test_a_refused_alert_lets_others_by_and_forget_ends_it(tmp_path, receiver):
    receiver.status = lambda body: 400 if b"zebedee" in body.lower() else 200
    append(tmp_path / "posts.jsonl", private_lines() + lines(documents(300)))
    table = webhook_table("hook", receiver.url, 'period = "1s"')
    config = write_config(tmp_path, FOLLOW + table)
    with running(config) as daemon:
        daemon.wait_for(lambda: daemon.metrics()["documents_total",] == 302)
        daemon.wait_for(lambda: receiver.taken("alert") and waiting_count(tmp_path) == 2)
        daemon.wait_for(lambda: daemon.metrics()["destination_working", "hook"] == 0)
        command(config, "forget", "post-zebedee")
        assert b"zebedee" not in stored_bytes(tmp_path)
        daemon.wait_for(lambda: alerts_told(receiver) == len(high_alerts(tmp_path)))
        daemon.wait_for(lambda: daemon.metrics()["destination_working", "hook"] == 1)
    assert receiver.taken("summary")[0]["data"]["counts"] == {"cards": {"alert": 2}}


@pytest.mark.parametrize("way", ["forget", "keep_text", "age"])
def test_what_waits_is_erased_without_a_daemon(tmp_path, receiver, way):
    config = write_config(tmp_path, 'keep_text = "1d"\n' + webhook_table("hook", receiver.url))
    now = time.time()
    with open_engine(load_config(config)) as stored:
        feed(stored, private_lines() + lines(documents(300)), now)
        before = waiting_count(tmp_path)
        assert before > 2
        expire_text(stored, now + 3600)
        Notifier(stored, []).give_up_old(now + 3600)
        assert waiting_count(tmp_path) == before
        if way == "keep_text":
            expire_text(stored, now + 2 * 86400)
        elif way == "age":
            Notifier(stored, []).give_up_old(now + GIVE_UP_SECONDS + 3600)
    if way == "forget":
        command(config, "forget", "--text", PRIVATE)
        assert b"zebedee" not in stored_bytes(tmp_path)
    assert waiting_count(tmp_path) == (before - 2 if way == "forget" else 0)
    assert receiver.requests == []


@pytest.mark.kafka
def test_the_coordinator_tells_of_screeners_alerts(broker, prefix, tmp_path, receiver):
    site = Site(broker, prefix, tmp_path, kafka__start="earliest")
    append(site.path, webhook_table("hook", receiver.url, 'kinds = ["alert"]'))
    broker.create_topic(f"{prefix}.documents", 2)
    send(broker, f"{prefix}.documents", documents(1500), [0, 1])
    with site.daemon() as view, site.screeners():
        count_to(view, 1500)
        high = {each["id"] for each in site.read("alerts") if each["priority"] == "high"}
        assert len(high) > 20
        wait_for(lambda: len(receiver.requests) >= len(high))
    assert {each["data"]["id"] for each in receiver.taken()} == high


def test_doctor_sends_only_when_asked(tmp_path, receiver):
    append(tmp_path / "posts.jsonl", lines(documents(5)))
    with mail_receiver() as mailbox:
        tables = webhook_table("hook", receiver.url, 'watches = ["crads"]')
        config = write_config(tmp_path, tables + apprise_table("team", mailbox.url))
        config.chmod(0o644)
        said = command(config, "doctor")
        assert (receiver.requests, mailbox.mails) == ([], [])
        for words in ("team is set up for mail", "'crads'", "http.public_url", "holds a secret"):
            assert words in said
        assert "hook took the test" in command(config, "doctor", "--send-test")
        assert [each["type"] for each in receiver.taken()] == ["test"]
        receiver.status = 401
        said += command(config, "doctor", "--send-test", exit_code=1)
    assert "hook did not take the test: it answered 401 Unauthorized." in said
    assert [mail["subject"] for mail in mailbox.mails] == ["Test from scalstream"] * 2
    assert HIDDEN not in said
    assert "nowhere to send" in command(
        write_config(tmp_path), "doctor", "--send-test", exit_code=1
    )


def test_doctor_warns_of_destinations_without_tls(tmp_path):
    mail = "mail.invalid?from=a@example.org&to=b@example.org"
    tables = webhook_table("plain-hook", "http://hook.invalid")
    tables += webhook_table("tls-hook", "https://hook.invalid")
    tables += apprise_table("plain-mail", f"mailto://{mail}")
    tables += apprise_table("tls-mail", f"mailtos://{mail}")
    findings = check_destinations(load_config(write_config(tmp_path, tables)), send_test=False)
    warned = [each.text.split()[0] for each in findings if "without TLS" in each.text]
    assert warned == ["plain-hook", "plain-mail"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (webhook_table("a", HIDDEN), "destination a: url should start with"),
        (webhook_table("a", HIDDEN) + apprise_table("a", HIDDEN), "two destinations are named a"),
        (apprise_table(f"slack://{HIDDEN}", HIDDEN), r"apprise\[0\].name may hold only"),
        (apprise_table("a", HIDDEN, 'kinds = ["alerts"]'), r"kinds\[0\]: should be 'alert'"),
        ('[[notifications.apprise]]\nname = "a"\nurl = {env = "UNSET_URL"}', "a: .* UNSET_URL"),
        (f'[notifications.apprise]\nurl = "{HIDDEN}"', "with double brackets"),
        ('http.public_url = "example.org"', "public_url: expected an address"),
    ],
)
def test_a_wrong_destination_stops_the_start(tmp_path, settings, words):
    with pytest.raises(ValueError, match=words) as raised:
        run_to_the_end(write_config(tmp_path, settings))
    assert HIDDEN not in str(raised.value)
    assert not (tmp_path / "scalstream.db").exists()
