"""The real daemon in this process, on a synthetic stream, with a client for its HTTP."""

import time
from contextlib import contextmanager
from queue import Empty, SimpleQueue

import httpx

from scalstream.config.daemon import Http
from scalstream.config.engine import Settings
from scalstream.config.machine import MachineSettings
from scalstream.daemon.embedded import embedded
from scripts.daemon_process import parse_metrics
from tests.daemon.synthetic import QUERIES

TOKENS = {role: f"{role}-0123456789abcdef" for role in ("reviewer", "viewer", "analyst", "admin")}
SETTINGS = {
    "watches": [{"name": name, "query": query} for name, query in QUERIES.items()],
    "window": 2000,
    "estimate_every": "1s",
    "budget": {"label_share": 0.1, "second_opinions": False},
    "audit": {"every": "never", "on_drift": False, "subsample": 5},
}


class Served:
    def __init__(self, running, client, batches):
        self.running, self.client, self._batches = running, client, batches
        self.truth = {}

    def send(self, made):
        self.truth |= {each.id: each.topics for each in made}
        self.send_records([{"id": each.id, "text": each.text} for each in made])

    def send_records(self, records):
        """Returns once the daemon has taken them in."""
        expected = self.get("watches")["documents_seen"] + len(records)
        self._batches.put(records)
        self.wait_for(lambda: self.get("watches")["documents_seen"] == expected)

    def get(self, path, **query):
        return self.client.get(f"/api/v1/{path}", params=query).raise_for_status().json()

    def post(self, path, **body):
        return self.client.post(f"/api/v1/{path}", json=body)

    def watch(self, name):
        return self.get("watches", watch=name)["watches"][0]

    def metrics(self):
        return parse_metrics(self.client.get("/metrics").raise_for_status().text)

    def lease(self, reviewer, **wanted):
        return self.post("review/leases", reviewer=reviewer, **wanted).raise_for_status().json()

    def review(self):
        """Answer one lease without fault. Returns the number of requests in it."""
        requests = self.lease("simulated", count=50)["requests"]
        labels = [
            {"request_id": request["id"], "verdict": self.verdict(request), "reviewer": "simulated"}
            for request in requests
        ]
        if labels:
            self.post("labels", labels=labels).raise_for_status()
        return len(labels)

    def verdict(self, request):
        relevant = request["watch"] in self.truth[request["document_id"]]
        return "relevant" if relevant else "not_relevant"

    def wait_for(self, condition, seconds=180):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            if self.running.ended.done():
                self.running.ended.result()
            assert time.monotonic() < deadline, "gave up waiting"
            time.sleep(0.05)
        return value


@contextmanager
def served(
    folder, tokens=False, notifications=None, pass_on=(), sign_in=None, machine=None, **settings
):
    batches = SimpleQueue()

    def supply():
        while True:
            try:
                yield batches.get(timeout=0.1)
            except Empty:
                yield []

    entries = [{"role": role, "token": token} for role, token in TOKENS.items() if tokens]
    http = Http.model_validate({"port": 0, "tokens": entries, "sign_in": sign_in})
    headers = {"Authorization": f"Bearer {TOKENS['admin']}"} if tokens else {}
    with (
        embedded(
            Settings(**SETTINGS | settings),
            supply(),
            folder,
            http=http,
            pass_on=pass_on,
            notifications=notifications,
            machine=machine and MachineSettings(**machine),
        ) as running,
        httpx.Client(base_url=running.url, headers=headers, trust_env=False, timeout=60) as client,
    ):
        yield Served(running, client, batches)
