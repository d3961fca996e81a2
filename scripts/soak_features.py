"""What `soak` switches on beside documents and labels, and the accounts of each."""

import random
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import httpx

from benchmarks.end_to_end import write_config
from scalstream.status import WatchStatus
from scalstream.store.labels import stored_labels
from scripts.daemon_process import DaemonProcess
from scripts.soak_load import Load, once_each
from tests.daemon.synthetic import QUERIES
from tests.notifications.receivers import KEY, HttpReceiver

HIGH_ALERTS_PER_DAY = 100_000
_MOST_UNACCOUNTED = 30
"""What the allowance grows by in the seconds that the last start may take."""
ANALYST = "simulated analyst"
# The webhook's limit is low enough for some alerts to be folded.
_WEBHOOK = """
[[notifications.webhooks]]
name = "soak"
url = "{url}"
key = "{key}"
limit = 5
period = "2s"
"""


def write_full_config(path: Path, address: str, prefix: str, top: str, webhook: str) -> Path:
    text = write_config(path, address, prefix, QUERIES, f'{top}segments = ["channel"]').read_text()
    text = text.replace("\nquery", f"\npriority_alerts_per_day = {HIGH_ALERTS_PER_DAY}\nquery")
    text += f'topics.events = "{prefix}.events"\n{_WEBHOOK.format(url=webhook, key=KEY)}'
    path.write_text(text)
    return path


class Analyst:
    """Decides on one open alert after another, and never repeats a request."""

    def __init__(self, daemon: DaemonProcess, load: Load, seed: int) -> None:
        self._daemon, self._load, self._chance = daemon, load, random.Random(seed)
        self.tried: dict[str, str] = {}
        """The state that was asked for, by alert."""
        self.acknowledged: set[str] = set()

    def work(self) -> None:
        while not self._load.stopping.wait(0.2):
            with suppress(httpx.TransportError):
                self._decide_one()

    def _decide_one(self) -> None:
        wanted = {"grouped": False, "limit": 5, "priority": self._chance.choice(["high", "low"])}
        page = self._daemon.request("GET", "/api/v1/inbox", params=wanted).raise_for_status().json()
        if alert := next((each for each in page["alerts"] if each["id"] not in self.tried), None):
            is_true = alert["watch"] in self._load.topics[alert["document_id"]]
            state = self._chance.choice(["confirmed" if is_true else "dismissed", "closed"])
            self.tried[alert["id"]] = state
            action = {"alerts": [alert["id"]], "state": state, "analyst": ANALYST, "note": state}
            self._daemon.request("POST", "/api/v1/inbox/actions", json=action).raise_for_status()
            self.acknowledged.add(alert["id"])


def inbox_accounts(
    daemon: DaemonProcess, state: Path, analyst: Analyst, alerts: dict[str, dict]
) -> dict[str, int]:
    """An action is kept if it was acknowledged, and in any case whole or not at all."""
    kept = list(_whole_inbox(daemon))
    assert Counter(each["id"] for each in kept) == Counter(alerts.keys()), "the inbox differs"
    decided = {each["id"]: each for each in kept if each["state"] != "open"}
    assert analyst.acknowledged <= decided.keys() <= analyst.tried.keys(), "actions were lost"
    for id, asked in analyst.tried.items():
        history = daemon.request("GET", f"/api/v1/inbox/alerts/{id}").json()["history"]
        expected = [(asked, asked)] if id in decided else []
        assert [(a["state"], a["note"]) for a in history] == expected, "an action was doubled"
    taught = [row for row in stored_labels(state, None, retired=False) if row.reviewer == ANALYST]
    judged = {(a["watch"], a["document_id"]) for a in decided.values() if a["state"] != "closed"}
    assert Counter((row.watch, row.document_id) for row in taught) == Counter(judged), (
        "the analyst's verdicts were lost or doubled"
    )
    return {"inbox actions, each kept once": len(decided)}


def _whole_inbox(daemon: DaemonProcess) -> Iterator[dict]:
    wanted = {"state": "any", "grouped": False, "limit": 200}
    while True:
        page = daemon.request("GET", "/api/v1/inbox", params=wanted).raise_for_status().json()
        yield from page["alerts"]
        if page["next"] is None:
            return
        wanted["cursor"] = page["next"]


def priority_accounts(
    watches: list[WatchStatus], alerts: dict[str, dict], seconds: float
) -> dict[str, int]:
    """No restart grants the allowance again, or forgets what was spent. `seconds` of load."""
    high = [a for a in alerts.values() if (a["priority"], a["trigger"]) == ("high", "score")]
    accrued = HIGH_ALERTS_PER_DAY * seconds / 86400
    for watch in watches:
        spent = sum(alert["watch"] == watch.name for alert in high)
        assert spent == watch.high_alerts, "high alerts were miscounted"
        granted = watch.high_alerts_left + spent - HIGH_ALERTS_PER_DAY
        assert abs(granted - accrued) < _MOST_UNACCOUNTED, "the allowance was miscounted"
    return {"high alerts by score, each spent once": len(high)}


def event_accounts(watches: list[WatchStatus], events: dict[str, dict]) -> dict[str, int]:
    counted = {(watch.name, kind): n for watch in watches for kind, n in watch.events.items() if n}
    assert Counter((e["watch"], e["kind"]) for e in events.values()) == counted, "events were lost"
    campaigns = [(e["watch"], e["campaign_id"]) for e in events.values() if e["kind"] == "campaign"]
    assert len(set(campaigns)) == len(campaigns), "a campaign was told of twice"
    return {"campaigns, each told of once": len(campaigns)}


def segment_accounts(estimates: dict[str, dict]) -> dict[str, int]:
    with_segments = [each for each in estimates.values() if each.get("segments")]
    for estimate in with_segments:
        counts = {segment["value"]: segment["documents"] for segment in estimate["segments"]}
        assert sum(counts.values()) == estimate["documents"], "segments were miscounted"
        assert counts.keys() <= set(Load.CHANNELS), "a segment's value was lost"
    return {"estimates whose segments add up": len(with_segments)}


def told_by_webhook(receiver: HttpReceiver) -> tuple[dict[str, dict], int, int]:
    """What came one by one, how many were folded into summaries, and the repeats."""
    # A kill can cut a request short.
    whole = [
        request.json
        for request in list(receiver.requests)
        if len(request.body) == int(httpx.Headers(request.headers)["content-length"])
    ]
    told = once_each([each["data"] for each in whole])
    summaries = [told.pop(id) for id in {e["data"]["id"] for e in whole if e["type"] == "summary"}]
    folded = sum(n for each in summaries for own in each["counts"].values() for n in own.values())
    return told, folded, len(whole) - len(told) - len(summaries)


def webhook_accounts(
    daemon: DaemonProcess, receiver: HttpReceiver, alerts: dict[str, dict], events: dict[str, dict]
) -> dict[str, int]:
    """Each high alert and event comes under its one id, or is counted in one summary."""
    urgent = events.keys() | {id for id, alert in alerts.items() if alert["priority"] == "high"}

    def count() -> int:
        told, folded, _ = told_by_webhook(receiver)
        return len(told) + folded

    daemon.wait_for(lambda: count() >= len(urgent))
    assert daemon.stop() == 0
    told, folded, repeats = told_by_webhook(receiver)
    assert told.keys() <= urgent, "a notification is of nothing that was sent"
    assert len(told) + folded == len(urgent), "notifications were doubled"
    return {
        "notifications, each sent": len(told),
        "notifications, each in one summary": folded,
        "repeats of notifications, under the same id": repeats,
    }
