"""The tutorial's commands, read from the page and run in its order on a real broker."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import httpx
import pytest

from scalstream.config.daemon import Topics
from scalstream.offline.simulation.synthetic import synthetic_posts
from scripts.local_broker import free_port
from scripts.reference import ROOT
from scripts.send_posts import HISTORY

PAGE = (ROOT / "docs" / "tutorial.md").read_text("utf-8")


def lines_of(language):
    blocks = re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)
    return "".join(blocks).replace("\\\n", "").splitlines()


def without_numbers(text):
    return re.sub(r"\d[\d,.]*", "N", text)


class Terminal:
    """It has its own addresses and topics, so that a daemon on this machine is left alone."""

    def __init__(self, folder, broker, prefix):
        port, self._folder = free_port(), folder
        self.url = f"http://127.0.0.1:{port}"
        self._swaps = {
            "127.0.0.1:9092": broker.address,
            "http://127.0.0.1:9746": self.url,
            "--topic documents": f"--topic {prefix}",
        }
        topics = Topics.model_fields.keys() - {"documents"}
        self._environment = (
            os.environ
            | {f"SCALSTREAM_KAFKA__TOPICS__{name.upper()}": f"{prefix}.{name}" for name in topics}
            | {"SCALSTREAM_HTTP__PORT": str(port), "SCALSTREAM_ESTIMATE_EVERY": "1s"}
            | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "no_proxy": "*"}
            | {"PYTHONPATH": str(ROOT)}
        )

    def run(self, command):
        with self.running(command, in_place=False) as process:
            said, _ = process.communicate(timeout=120)
        assert process.returncode == 0, said
        return said

    @contextmanager
    def running(self, command, in_place=True):
        for usual, here in self._swaps.items():
            command = command.replace(usual, here)
        with subprocess.Popen(
            ["bash", "-o", "pipefail", "-c", f"exec {command}" if in_place else command],
            cwd=self._folder,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as process:
            try:
                yield process
            finally:
                process.kill()


def recipe(make):
    """What a `make` command would run, with the environment of these tests as its own."""
    # An empty ARGS, or that of `make test` would be inherited.
    dry = [*make.split(), "ARGS=", "-n", "--no-print-directory", "--old-file=.venv/.installed"]
    return subprocess.check_output(dry, cwd=ROOT, text=True).strip().removeprefix(".venv/bin/")


def judge_until_there_is_a_recall(url):
    """As the review page does."""
    posts = islice(synthetic_posts(), 10 * HISTORY)
    relevant = {post.id for post in posts if "stolen-cards" in post.topics}
    deadline = time.monotonic() + 300
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
        assert client.get("/review").is_success
        while time.monotonic() < deadline:
            [watch] = client.get("/api/v1/watches").json()["watches"]
            estimate = watch["stream_estimate"] or {}
            if watch["phase"] == "active" and estimate.get("recall") and estimate.get("precision"):
                return
            lease = client.post("/api/v1/review/leases", json={"reviewer": "reader"}).json()
            for request in lease["requests"]:
                verdict = "relevant" if request["document_id"] in relevant else "not_relevant"
                label = {"request_id": request["id"], "verdict": verdict, "reviewer": "reader"}
                client.post("/api/v1/labels", json={"labels": [label]}).raise_for_status()
            time.sleep(0 if lease["requests"] else 0.2)
    pytest.fail(f"no estimate came: {watch}")


@pytest.mark.kafka
def test_the_tutorial_leads_to_a_first_estimate(broker, prefix, tmp_path, hub):
    install, activate, plan, kafka, posts, init, run, status, metrics, audit, export = lines_of(
        "sh"
    )
    # The test's own environment and broker are what these three would give.
    recipe(install)
    assert activate == "source .venv/bin/activate"
    assert recipe(kafka) == "python -m scripts.local_broker"
    broker.create_topic(prefix, partitions=3)
    terminal = Terminal(tmp_path, broker, prefix)

    planned = terminal.run(plan)
    assert all(line in planned for line in lines_of("console"))
    terminal.run(init)
    config, (old, new) = tmp_path / "scalstream.toml", (line[1:] for line in lines_of("diff"))
    assert old in config.read_text()
    config.write_text(config.read_text().replace(old, new))
    where = "--bootstrap-servers 127.0.0.1:9092 --topic documents"
    with terminal.running(f"{recipe(posts)} {where} --per-second 60") as sender:
        assert "Sent 5,000" in sender.stdout.readline()
        with terminal.running(run) as daemon:
            assert any('"started"' in line for line in daemon.stdout)
            judge_until_there_is_a_recall(terminal.url)
            said = without_numbers(terminal.run(status))
            for line in lines_of("text")[:4]:
                assert without_numbers(line) in said
            assert "High priority: N sent" in said
            assert re.search(r'recall_ratio{kind="stream",.* [01]\.', terminal.run(metrics))
            assert "Started an audit" in terminal.run(audit)
            daemon.send_signal(signal.SIGTERM)
            assert daemon.wait(60) == 0
    terminal.run(export)
    assert "not_relevant" in (tmp_path / "verdicts.csv").read_text("utf-8")
