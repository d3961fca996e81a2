"""Kills the daemon again and again under load, on a real broker, and then does the accounts.

    python -m scripts.soak [--kills 200] [--seed 0]

The stream is synthetic. The seed fixes the documents and the pauses, but not the scheduler.
"""

import argparse
import json
import random
import signal
import sqlite3
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import httpx
from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from benchmarks.end_to_end import read_topic, write_config
from scalstream.store.labels import stored_labels
from scalstream.store.reader import last_snapshot
from scripts.daemon_process import DaemonProcess
from scripts.local_broker import Broker
from tests.daemon.synthetic import QUERIES, documents

SETTINGS = """\
window = 5000
estimate_every = "2s"
budget = {label_share = 0.05, second_opinions = false}
audit = {every = 500, subsample = 5}
"""
MOMENTS = ("in a commit", "at random", "in a commit", "at random", "while starting")
_BURST, _BURST_SECONDS = 25, 0.1


class Load:
    """A producer, and a reviewer who answers by turns over Kafka and HTTP."""

    def __init__(self, address: str, prefix: str, daemon: DaemonProcess, seed: int) -> None:
        self.stopping = threading.Event()
        self.topics: dict[str, frozenset[str]] = {}
        self.acknowledged: set[str] = set()
        """The ids of labels."""
        self._address, self._prefix, self._daemon, self._seed = address, prefix, daemon, seed

    def produce(self) -> None:
        with closing(KafkaProducer(bootstrap_servers=self._address, linger_ms=5)) as producer:
            while not self.stopping.wait(_BURST_SECONDS):
                sent = []
                for document in documents(_BURST, seed=self._seed << 32 | len(self.topics)):
                    name = f"d{len(self.topics)}"
                    self.topics[name] = document.topics
                    body = json.dumps({"id": name, "text": document.text}).encode()
                    sent.append(producer.send(f"{self._prefix}.documents", body))
                for future in sent:
                    future.get(60)

    def review(self) -> None:
        consumer = KafkaConsumer(bootstrap_servers=self._address, auto_offset_reset="earliest")
        consumer.assign([TopicPartition(f"{self._prefix}.label_requests", 0)])
        with closing(consumer), closing(KafkaProducer(bootstrap_servers=self._address)) as producer:
            while not self.stopping.is_set():
                records = [record for some in consumer.poll(200).values() for record in some]
                labels = [self._label(json.loads(record.value)) for record in records]
                over_kafka = labels[::2] if self._post(labels[1::2]) else labels
                topic = f"{self._prefix}.labels"
                for future in [producer.send(topic, json.dumps(x).encode()) for x in over_kafka]:
                    future.get(60)
                self.acknowledged.update(label["id"] for label in labels)

    def _label(self, request: dict) -> dict:
        relevant = request["watch"] in self.topics[request["document_id"]]
        verdict = "relevant" if relevant else "not_relevant"
        return {"id": request["id"], "request_id": request["id"], "verdict": verdict}

    def _post(self, labels: list[dict]) -> bool:
        with suppress(httpx.TransportError):
            body = {"labels": labels}
            return (
                bool(labels)
                and self._daemon.request("POST", "/api/v1/labels", json=body).is_success
            )
        return False


def soak(broker: Broker, folder: Path, kills: int, seed: int, prefix: str = "soak") -> Counter[str]:
    """Raises AssertionError if anything was lost or doubled."""
    config = write_config(folder / "scalstream.toml", broker.address, prefix, QUERIES, SETTINGS)
    state, pauses, tally = folder / "scalstream.db", random.Random(seed), Counter[str]()
    broker.create_topic(f"{prefix}.documents", partitions=3)
    with DaemonProcess(config) as daemon, ThreadPoolExecutor(2) as threads:
        daemon.wait_for(daemon.is_ready)
        load = Load(broker.address, prefix, daemon, seed)
        loads = [threads.submit(load.produce), threads.submit(load.review)]
        try:
            daemon.wait_for(lambda: _is_auditing(state) and load.acknowledged)
            for number in range(kills):
                moment = MOMENTS[number % len(MOMENTS)]
                _kill(daemon, state, moment, pauses)
                tally.update(["kills", f"kills {moment}"])
                tally["kills during an audit"] += _is_auditing(state)
                if MOMENTS[(number + 1) % len(MOMENTS)] != "while starting" or number == kills - 1:
                    daemon.start()
        finally:
            load.stopping.set()
        for ended in loads:
            ended.result()
        daemon.wait_for(lambda: _has_caught_up(daemon.metrics(), load))
        assert daemon.stop() == 0
    return tally + _accounts(broker.address, prefix, state, load)


def _kill(daemon: DaemonProcess, state: Path, moment: str, pauses: random.Random) -> None:
    if moment == "while starting":
        daemon.spawn()
    else:
        daemon.wait_for(daemon.is_ready)
    time.sleep(pauses.uniform(0, 2.5))
    if moment == "in a commit":
        daemon.wait_for(lambda: any(_freeze_in_a_commit(daemon, state) for _ in range(50)))
    assert daemon.stop(signal.SIGKILL) == -signal.SIGKILL, daemon.log.read_text()[-4000:]


def _freeze_in_a_commit(daemon: DaemonProcess, state: Path) -> bool:
    """Stop the process, and let it go on unless it holds SQLite's write lock."""
    time.sleep(0.002)
    daemon.freeze()
    with closing(sqlite3.connect(state, timeout=0)) as db:
        try:
            db.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            return True
    daemon.process.send_signal(signal.SIGCONT)
    return False


def _is_auditing(state: Path) -> bool:
    return any(watch.audit for watch in last_snapshot(state).engine.watches)


def _has_caught_up(metrics: dict, load: Load) -> bool:
    received = sum(metrics["labels_received_total", watch] for watch in QUERIES)
    return metrics["documents_total",] >= len(load.topics) and received >= len(load.acknowledged)


def _accounts(address: str, prefix: str, state: Path, load: Load) -> Counter[str]:
    snapshot = last_snapshot(state)
    watches = snapshot.engine.watches
    assert snapshot.engine.documents_seen == len(load.topics), "documents were lost or doubled"
    assert not read_topic(address, f"{prefix}.dead_letters")
    kept = Counter(row.id for row in stored_labels(state, None, retired=False))
    assert kept == Counter(load.acknowledged), "labels were lost or doubled"

    alerts, by_id = read_topic(address, f"{prefix}.alerts"), defaultdict(list)
    for alert in alerts:
        by_id[alert["id"]].append(alert)
    assert len(by_id) == sum(sum(watch.alerts.values()) for watch in watches), "alerts were lost"
    assert all(copy == copies[0] for copies in by_id.values() for copy in copies), "an id is reused"
    subjects = {(alert["watch"], alert["document_id"], alert["trigger"]) for alert in alerts}
    assert len(subjects) == len(by_id), "an alert came again under another id"
    return Counter(
        {
            "documents, each counted once": len(load.topics),
            "labels, each kept once": len(kept),
            "alerts, each sent": len(by_id),
            "repeats of alerts, under the same id": len(alerts) - len(by_id),
            "audits completed": sum(watch.audits_completed for watch in watches),
        }
    )


def run_and_report(trial: Callable[..., Mapping[str, int]], length: int, seed: int) -> None:
    """On a broker of its own, which SIGTERM stops too."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder)) as broker:
        for name, count in trial(broker, Path(folder), length, seed).items():
            print(f"{count:9,} {name}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    run_and_report(soak, arguments.kills, arguments.seed)


if __name__ == "__main__":
    main()
