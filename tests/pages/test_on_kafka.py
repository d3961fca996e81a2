"""Every page as a team would run it: on Kafka, with tokens, behind a proxy, through a crash."""

import json
import signal
from contextlib import closing
from importlib.resources import files

import pytest
from kafka import KafkaProducer
from playwright.sync_api import expect

from benchmarks.end_to_end import read_topic, write_config
from scripts.daemon_process import DaemonProcess
from tests.daemon.served import TOKENS
from tests.daemon.synthetic import QUERIES, documents, lines
from tests.pages.proxy import proxied
from tests.pages.reviewing import shown

pytestmark = pytest.mark.kafka

ADDRESSES = {
    "dashboard": "/",
    "inbox": "/inbox?q=planted",
    "look-back": "/look-back?watch=cards",
    "review": "/review?watch=cards",
}
TOP = f"""
window = 2000
budget.label_share = 0.1
http.tokens = [{{role = "admin", token = "{TOKENS["admin"]}"}}]
"""


def press(tab, name):
    tab.get_by_role("button", name=name).first.click()


def planted(tag):
    return json.dumps({"id": tag, "text": f"planted {QUERIES['cards']} {tag}"}) + "\n"


def test_open_tabs_work_through_a_kill_and_lose_nothing(broker, prefix, tmp_path, page):
    def send(records):
        with closing(KafkaProducer(bootstrap_servers=broker.address)) as producer:
            for line in records.splitlines():
                producer.send(f"{prefix}.documents", line.encode())

    def get(path):
        headers = {"Authorization": f"Bearer {TOKENS['admin']}"}
        return daemon.request("GET", f"/api/v1/{path}", headers=headers).raise_for_status().json()

    def add_example(text):
        looking_back.get_by_label("A text to add").fill(text)
        press(looking_back, "Add as an example")
        expect(looking_back.locator("#example-list")).to_contain_text(text)

    def confirm_alert(tag):
        inbox.locator("#rows li").filter(has_text=tag).get_by_role("link").click()
        expect(inbox.locator("#alert-title")).to_have_text(tag)
        expect(inbox.locator("#why")).to_contain_text("stolen")
        inbox.locator("#decisions").get_by_role("button", name="Confirm").click()
        inbox.locator("#rows li").filter(has_text=tag).wait_for(state="detached")

    every_page = {each.name for each in (files("scalstream.web") / "static").iterdir()}
    assert {f"{name}.html" for name in ADDRESSES} == {n for n in every_page if n.endswith(".html")}
    faults, requested = [], []
    page.context.on("weberror", lambda fault: faults.append(fault.error))
    page.context.on("request", lambda request: requested.append(request.url))
    naming = "localStorage.setItem('scalstream.reviewer', 'night shift')"
    page.context.add_init_script(f"location.host && {naming}")  # a blank tab has no storage
    page.context.set_default_timeout(60_000)
    broker.create_topic(f"{prefix}.documents", partitions=1)
    queries = {"cards": QUERIES["cards"]}
    config = write_config(tmp_path / "c.toml", broker.address, prefix, queries, TOP)

    with DaemonProcess(config) as daemon, proxied(daemon) as proxy:
        daemon.wait_for(daemon.is_ready)
        send(lines(documents(1000)))
        daemon.wait_for(lambda: get("watches")["documents_seen"] == 1000)
        send(planted("untouched") + planted("before"))
        daemon.wait_for(lambda: len(get("inbox?q=planted")["alerts"]) == 2)
        tabs = dashboard, inbox, looking_back, review = [page.context.new_page() for _ in ADDRESSES]
        for tab, address in zip(tabs, ADDRESSES.values(), strict=True):
            tab.goto(f"{proxy}{address}#token={TOKENS['admin']}")

        expect(dashboard.locator("#seen")).to_have_text("1,002 documents seen")
        press(dashboard, "Start an audit")
        expect(dashboard.locator("#running-audit")).to_contain_text("on request")
        press(dashboard, "Edit")
        dashboard.get_by_label("Guidance").fill("Typed before the kill.")
        confirm_alert("before")
        looking_back.get_by_role("link", name="Examples").click()
        add_example("fullz")
        shown(review)
        review.keyboard.press("n")
        daemon.wait_for(lambda: get("review/progress?reviewer=night shift")["answered"] == 1)

        daemon.stop(signal.SIGKILL)
        send(planted("meanwhile"))
        review.keyboard.press("n")
        dashboard.locator("#save").click()
        expect(dashboard.locator("#editor-problem")).to_contain_text("does not answer")
        for tab in tabs:
            expect(tab.locator("#connection")).to_contain_text("The server does not answer")
        daemon.start()
        for tab in tabs:
            expect(tab.locator("#connection")).to_be_hidden()

        dashboard.locator("#save").click()
        expect(dashboard.locator("#editor")).to_be_hidden()
        expect(dashboard.locator("#seen")).to_have_text("1,003 documents seen")
        dashboard.once("dialog", lambda question: question.accept())
        press(dashboard, "Cancel the audit")
        expect(dashboard.locator("#start-audit")).to_be_visible()
        press(inbox, "Show new alerts")
        confirm_alert("meanwhile")
        add_example("cvv")
        daemon.wait_for(lambda: get("review/progress?reviewer=night shift")["answered"] == 2)

        watch = get("watches/settings")["settings"][0]["watch"]
        assert watch["examples"] == ["fullz", "cvv"]
        assert watch["guidance"] == "Typed before the kill."
        confirmed = get("inbox?state=confirmed&grouped=false")["alerts"]
        assert {alert["document_id"] for alert in confirmed} == {"before", "meanwhile"}
        ids, topic = {alert["id"] for alert in confirmed}, f"{prefix}.alerts"
        daemon.wait_for(lambda: ids <= {alert["id"] for alert in read_topic(broker.address, topic)})
        for tab in tabs:
            tab.close()
    assert [address for address in requested if not address.startswith(f"{proxy}/")] == []
    assert not faults
