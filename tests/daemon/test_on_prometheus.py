"""A real Prometheus scrapes the daemon, by the shipped config and with a viewer's token."""

import json
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress

import httpx
import pytest
import yaml

from scalstream.config.notifications import Notifications
from scripts.reference import ROOT
from tests.daemon.served import TOKENS, served
from tests.daemon.synthetic import QUERIES, documents
from tests.notifications.receivers import KEY, http_receiver

pytestmark = pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("promtool")),
    reason="needs prometheus and promtool, which Debian's package prometheus has",
)
# The watch's cap keeps its recall low.
ALERTS_TO_EXPECT = {"ScalstreamRecallUnderTarget"}
NAME = 'cards "é" \\ {x="y"}'


@contextmanager
def prometheus(folder, target):
    """Yields a function from a query to its values by watch."""
    (folder / "token").write_text(TOKENS["viewer"])
    config = (ROOT / "deploy" / "prometheus.yml").read_text()
    for shipped, here in {
        "127.0.0.1:9746": target,
        "30s": "1s",
        "# authorization": "authorization",
        "#   credentials_file: /etc/prometheus/scalstream-token": "  credentials_file: token",
    }.items():
        assert shipped in config
        config = config.replace(shipped, here)
    (folder / "prometheus.yml").write_text(config)
    shutil.copy(ROOT / "deploy" / "rules.yml", folder)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=error"]
    process = subprocess.Popen(
        ["prometheus", *options, f"--web.listen-address={address}"], cwd=folder
    )

    def query(promql):
        assert process.poll() is None
        with suppress(httpx.TransportError):
            answer = client.get(f"http://{address}/api/v1/query", params={"query": promql})
            if answer.status_code != 503:
                found = answer.raise_for_status().json()["data"]["result"]
                return {each["metric"].get("watch"): float(each["value"][1]) for each in found}
        return {}

    try:
        with httpx.Client(trust_env=False, timeout=60) as client:
            yield query
    finally:
        process.kill()
        process.wait()


def dashboard_queries():
    """With Grafana's variables filled in. Its `label_values` becomes a count by that label."""
    dashboard = json.loads((ROOT / "deploy" / "grafana-dashboard.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    for variable in dashboard["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        queries.append(f"count by ({label}) ({series})")
    assert len(queries) > 20
    return [
        re.sub(r"\$(watch|instance)", ".+", q).replace("$__rate_interval", "1m") for q in queries
    ]


def telling(hook):
    return Notifications(webhooks=[{"name": "hook", "url": hook.url, "key": KEY}])


def test_prometheus_gets_the_estimates_and_runs_every_shipped_query(tmp_path):
    watches = [{"name": NAME, "query": QUERIES["cards"], "max_alerts_per_day": 20}]
    with (
        http_receiver() as hook,
        served(tmp_path, tokens=True, notifications=telling(hook), watches=watches) as daemon,
        prometheus(tmp_path, daemon.running.url.removeprefix("http://")) as query,
    ):
        made = documents(1600)
        daemon.verdict = lambda request: (
            "relevant" if "cards" in daemon.truth[request["document_id"]] else "not_relevant"
        )
        daemon.send(made)
        while daemon.review():
            pass

        def agree(figure):
            estimate = (daemon.watch(NAME)["stream_estimate"] or {}).get(figure)
            ends = {"value": "", "low": "_lower", "high": "_upper"}
            return estimate and all(
                query(f'scalstream_{figure}{end}_ratio{{kind="stream"}}') == {NAME: estimate[part]}
                for part, end in ends.items()
            )

        for figure in ("prevalence", "recall", "precision"):
            daemon.wait_for(lambda figure=figure: agree(figure))
        assert query("scalstream_documents_total") == {None: 1600}

        page = (ROOT / "docs" / "metrics.md").read_text()
        short_of_target, relevant = re.findall(r"^scalstream_.*", page, re.MULTILINE)
        truth = sum("cards" in each.topics for each in made)
        assert query(relevant)[NAME] == pytest.approx(truth, rel=0.6)
        assert NAME in query(short_of_target)

        text = daemon.client.get("/metrics").text
        lint = subprocess.run(
            ["promtool", "check", "metrics"], input=text, capture_output=True, text=True
        )
        assert (lint.returncode, lint.stdout + lint.stderr) == (0, "")

        rules = yaml.safe_load((ROOT / "deploy" / "rules.yml").read_text())["groups"][0]["rules"]
        for rule in rules:
            # A healthy daemon fires few, so each series that a rule reads must be there too.
            firing = query(rule["expr"])
            if rule["alert"] != "ScalstreamStreamSilent":  # that depends on the first scrape's time
                assert bool(firing) == (rule["alert"] in ALERTS_TO_EXPECT), rule["alert"]
            for selector in re.findall(r"(?:scalstream_\w+|\bup\b)(?:\{.*?\})?", rule["expr"]):
                assert query(selector), selector
        for promql in dashboard_queries():
            daemon.wait_for(lambda promql=promql: query(promql), 30)  # a rate needs two scrapes

        daemon.client.delete("/api/v1/watches", params={"watch": NAME}).raise_for_status()
        daemon.wait_for(lambda: not query('{__name__=~"scalstream_.*", watch!=""}'))
        assert query("scalstream_documents_total") == {None: 1600}
