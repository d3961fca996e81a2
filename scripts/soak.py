"""Kills the daemon again and again under load, on a real broker, and then does the accounts.

    python -m scripts.soak [--kills 200] [--seed 0]

Priority, campaigns, segments, the inbox and a webhook are on, and each has its accounts.
The stream is synthetic. The seed fixes the documents and the pauses, but not the scheduler.
"""

import argparse
import random
import signal
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks.end_to_end import read_topic
from scalstream.store.labels import stored_labels
from scalstream.store.reader import last_snapshot
from scripts import soak_features as features
from scripts.forked_daemon import ForkedDaemon
from scripts.local_broker import Broker
from scripts.soak_load import Load, once_each
from tests.notifications.receivers import http_receiver

SETTINGS = """\
window = 5000
estimate_every = "2s"
budget = {label_share = 0.05, second_opinions = false}
audit = {every = 500, subsample = 5}
"""
MOMENTS = ("in a commit", "while sending", "as documents come", "at random", "while starting")
_FROM_SCRATCH_EVERY = 49
"""So often, a start is an ordinary one and no fork. It falls on each moment in turn."""


def soak(broker: Broker, folder: Path, kills: int, seed: int, prefix: str = "soak") -> Counter[str]:
    """Raises AssertionError if anything was lost or doubled."""
    state, tally = folder / "scalstream.db", Counter[str]()
    broker.create_topic(f"{prefix}.documents", partitions=3)
    with ExitStack() as stack:
        receiver = stack.enter_context(http_receiver())
        receiver.handle_error = lambda *_: None  # a kill resets its connections
        path = folder / "scalstream.toml"
        config = features.write_full_config(path, broker.address, prefix, SETTINGS, receiver.url)
        daemon = stack.enter_context(ForkedDaemon(config))
        daemon.wait_for(daemon.is_ready)
        load, began = Load(broker.address, prefix, daemon, seed), time.time()
        analyst, killer = features.Analyst(daemon, load, seed), Killer(daemon, state, load, seed)
        with ThreadPoolExecutor(3) as threads:
            loads = [threads.submit(work) for work in (load.produce, load.review, analyst.work)]
            try:
                daemon.wait_for(lambda: _is_auditing(state) and load.acknowledged)
                for number in range(kills):
                    daemon.from_scratch = (number + 1) % _FROM_SCRATCH_EVERY == 0
                    killer.kill(moment := MOMENTS[number % len(MOMENTS)])
                    tally.update(["kills", f"kills {moment}"])
                    tally["kills during an audit"] += _is_auditing(state)
                    for ended in filter(Future.done, loads):
                        ended.result()
                    if (number + 1) % 50 == 0:
                        print(f"{number + 1} kills in {time.time() - began:.0f} s", file=sys.stderr)
                killer.revive()
            finally:
                load.stopping.set()
        for ended in loads:
            ended.result()
        seconds = time.time() - began

        def read(purpose: str) -> list[dict]:
            return read_topic(broker.address, f"{prefix}.{purpose}")

        daemon.wait_for(lambda: _has_settled(daemon, state, load))
        watches, sent = last_snapshot(state).engine.watches, read("alerts")
        alerts, events = once_each(sent), once_each(read("events"))
        assert not read("dead_letters")
        assert not any(watch.failing_jobs for watch in watches)
        tally.update(_accounts(state, load, alerts))
        tally["repeats of alerts, under the same id"] = len(sent) - len(alerts)
        tally.update(features.priority_accounts(watches, alerts, seconds))
        tally.update(features.event_accounts(watches, events))
        tally.update(features.segment_accounts(once_each(read("estimates"))))
        tally.update(features.inbox_accounts(daemon, state, analyst, alerts))
        tally.update(features.webhook_accounts(daemon, receiver, alerts, events))
    return tally


class Killer:
    """Sends SIGKILL at a chosen moment of the daemon's work."""

    def __init__(self, daemon: ForkedDaemon, state: Path, load: Load, seed: int) -> None:
        self._daemon, self._state, self._load = daemon, state, load
        self._pauses = random.Random(seed)
        self._start_seconds = {False: 0.5, True: 3.0}
        """How long the last start took, by whether it was from scratch."""

    def revive(self) -> None:
        daemon, began = self._daemon, time.monotonic()
        if daemon.process.poll() is not None:
            daemon.start()
            daemon.wait_for(daemon.is_ready)
            self._start_seconds[daemon.from_scratch] = time.monotonic() - began

    def kill(self, moment: str) -> None:
        daemon = self._daemon
        if moment == "while starting":
            daemon.spawn()
            time.sleep(self._pauses.uniform(0, self._start_seconds[daemon.from_scratch]))
        else:
            self.revive()
            # Most lives are short, and some are long enough for an audit's rounds.
            time.sleep(self._pauses.expovariate(1 / 0.4))
        if moment == "as documents come":
            self._load.burst_sent.clear()
            self._load.burst_sent.wait(60)
            time.sleep(self._pauses.uniform(0, 0.01))
        elif moment != "while starting" and moment != "at random":
            daemon.wait_for(lambda: any(self._freeze(moment) for _ in range(50)))
        assert daemon.stop(signal.SIGKILL) == -signal.SIGKILL, daemon.log.read_text()[-4000:]

    def _freeze(self, moment: str) -> bool:
        """Stop the process, and let it go on unless it is at that moment."""
        time.sleep(self._pauses.uniform(0, 0.004))
        self._daemon.freeze()
        with closing(sqlite3.connect(self._state, timeout=0)) as db:
            try:
                db.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError:  # it holds the write lock
                is_hit = moment == "in a commit"
            else:
                is_sending = db.execute("SELECT 1 FROM outbox LIMIT 1").fetchall()
                is_hit = moment == "while sending" and bool(is_sending)
        if not is_hit:
            self._daemon.process.send_signal(signal.SIGCONT)
        return is_hit


def _is_auditing(state: Path) -> bool:
    return any(watch.audit for watch in last_snapshot(state).engine.watches)


def _has_settled(daemon: ForkedDaemon, state: Path, load: Load) -> bool:
    """Whether all input is in, and for three seconds no further alert or event has come."""

    def counts() -> object:
        snapshot = last_snapshot(state)
        is_idle = not any(snapshot.lag.values()) and not snapshot.unsent_messages
        return is_idle and [(w.alerts, w.events) for w in snapshot.engine.watches]

    if not (load.is_taken_in() and (before := counts())):
        return False
    time.sleep(3)
    return counts() == before


def _accounts(state: Path, load: Load, alerts: dict[str, dict]) -> dict[str, int]:
    engine = last_snapshot(state).engine
    assert engine.documents_seen == len(load.topics), "documents were lost or doubled"
    labels = stored_labels(state, None, retired=False)
    kept = Counter(row.id for row in labels if row.reviewer != features.ANALYST)
    assert kept == Counter(load.acknowledged), "labels were lost or doubled"
    assert len(alerts) == sum(sum(w.alerts.values()) for w in engine.watches), "alerts were lost"
    subjects = {(a["watch"], a["document_id"], a["trigger"]) for a in alerts.values()}
    assert len(subjects) == len(alerts), "an alert came again under another id"
    return {
        "documents, each counted once": len(load.topics),
        "labels, each kept once": len(kept),
        "alerts, each sent": len(alerts),
        "audits completed": sum(watch.audits_completed for watch in engine.watches),
    }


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
