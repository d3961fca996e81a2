"""Goes from `run` to the split form and back under load, with faults, and then does the accounts.

    python -m scripts.soak_split [--rounds 10] [--seed 0]

The stream is synthetic. The seed fixes the documents and the pauses, but not the scheduler.
"""

import argparse
import random
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks.end_to_end import read_topic, write_config
from scalstream.store.labels import stored_labels
from scalstream.store.reader import last_snapshot
from scalstream.transport.kafka.probe import end_offsets
from scripts.daemon_process import DaemonProcess
from scripts.local_broker import Broker
from scripts.soak import run_and_report
from scripts.soak_load import Load
from tests.daemon.synthetic import QUERIES

SETTINGS = """\
window = 5000
budget = {label_share = 0.05, second_opinions = false}
audit = {every = "never", on_drift = false}
"""
# So that a dead screener is given up sooner than by default.
IMPATIENT = """\
consumer = {session_timeout_ms = 4000, heartbeat_interval_ms = 300, request_timeout_ms = 15000}
producer = {transaction_timeout_ms = 3000}
"""
PARTITIONS = 4


class Faults:
    """Each method ends with the coordinator and two screeners at work."""

    def __init__(self, admin, prefix: str, daemon: DaemonProcess, screeners, load: Load) -> None:
        self._admin, self._prefix, self._load = admin, prefix, load
        self._daemon, self._screeners = daemon, screeners

    def settle(self) -> None:
        shares = [PARTITIONS / len(self._screeners)] * len(self._screeners)
        self._daemon.wait_for(
            lambda: [each.metric("screener_partitions") for each in self._screeners] == shares
        )
        self.count_what_was_sent()

    def count_what_was_sent(self) -> None:
        sent = len(self._load.topics)
        self._daemon.wait_for(lambda: self._daemon.metric("documents_total") > sent)

    def leave_and_join(self, victim: DaemonProcess) -> None:
        assert victim.stop() == 0
        victim.start()

    def kill_in_a_transaction(self, victim: DaemonProcess) -> None:
        victim.wait_for(lambda: self._freeze_in_a_transaction(victim))
        victim.stop(signal.SIGKILL)
        victim.start()

    def freeze_in_a_transaction(self, victim: DaemonProcess) -> None:
        """It wakes with a batch in hand, after the other has screened that and more."""
        victim.wait_for(lambda: self._freeze_in_a_transaction(victim))
        self.count_what_was_sent()
        (other,) = (each for each in self._screeners if each is not victim)
        other.wait_for(lambda: other.metric("screener_partitions") == PARTITIONS)
        self.count_what_was_sent()
        victim.process.send_signal(signal.SIGCONT)

    def kill_the_coordinator(self, witness: DaemonProcess) -> None:
        def alerts() -> float:
            return sum(witness.metric("screener_alerts_total", name) or 0 for name in QUERIES)

        self._daemon.stop(signal.SIGKILL)
        witness.wait_for(lambda: witness.metric("screener_policy_age_seconds") > 2)
        before = alerts()
        witness.wait_for(lambda: alerts() > before)
        assert witness.is_ready()
        self._daemon.start()
        witness.wait_for(lambda: witness.metric("screener_policy_age_seconds") < 2)

    def _freeze_in_a_transaction(self, victim: DaemonProcess) -> bool:
        """Stop the process, and let it go on unless it has left a digest uncommitted."""

        def end(level: str) -> int:
            digests = f"{self._prefix}.digests", 0
            return end_offsets(self._admin, [digests], level)[digests]

        victim.freeze()
        time.sleep(0.05)
        if (stable := end("read_committed")) < end("read_uncommitted"):
            time.sleep(0.7)
            if end("read_committed") == stable:
                return True
        victim.process.send_signal(signal.SIGCONT)
        return False


FAULTS = (
    Faults.leave_and_join,
    Faults.kill_in_a_transaction,
    Faults.freeze_in_a_transaction,
    Faults.kill_the_coordinator,
)


def soak(broker: Broker, folder: Path, rounds: int, seed: int, prefix: str = "split") -> Counter:
    """Raises AssertionError if anything was lost or doubled."""
    config = write_config(folder / "scalstream.toml", broker.address, prefix, QUERIES, SETTINGS)
    config.write_text(config.read_text() + IMPATIENT)
    broker.create_topic(f"{prefix}.documents", PARTITIONS)
    chance, tally = random.Random(seed), Counter[str]()
    with ExitStack() as stack:
        daemon = stack.enter_context(DaemonProcess(config))
        daemon.wait_for(daemon.is_ready)
        load, threads = Load(broker.address, prefix, daemon, seed), ThreadPoolExecutor(2)
        stack.enter_context(threads)
        stack.callback(load.stopping.set)
        loads = [threads.submit(load.produce), threads.submit(load.review)]
        screeners = [
            stack.enter_context(DaemonProcess(config, "screen", f"screener{n}")) for n in (1, 2)
        ]
        admin = stack.enter_context(closing(broker.admin()))
        faults = Faults(admin, prefix, daemon, screeners, load)
        faults.count_what_was_sent()
        for _ in range(rounds):
            assert not any(screener.is_ready() for screener in screeners)
            _restart_as(daemon, "coordinate")
            for fault in chance.sample(FAULTS, len(FAULTS)):
                faults.settle()
                time.sleep(chance.uniform(0, 0.5))
                fault(faults, chance.choice(screeners))
                tally[fault.__name__.replace("_", " ")] += 1
            faults.settle()
            # The screeners are left running, so their last digests wait for `run`.
            _restart_as(daemon, "run")
            daemon.wait_for(daemon.is_ready)
            faults.count_what_was_sent()
            tally["moves to the split form and back"] += 1
        load.stopping.set()
        for ended in loads:
            ended.result()
        daemon.wait_for(load.is_taken_in)
        assert daemon.stop() == 0
        assert not daemon.events("screeners go back to the last counted documents")
    return tally + _accounts(broker.address, prefix, folder / "scalstream.db", load)


def _restart_as(daemon: DaemonProcess, command: str) -> None:
    assert daemon.stop() == 0
    daemon.command = command
    daemon.start()


def _accounts(address: str, prefix: str, state: Path, load: Load) -> Counter[str]:
    engine = last_snapshot(state).engine
    assert engine.documents_seen == len(load.topics), "documents were lost or doubled"
    kept = Counter(row.id for row in stored_labels(state, None, retired=False))
    assert kept == Counter(load.acknowledged), "labels were lost or doubled"
    alerts = [a for a in read_topic(address, f"{prefix}.alerts") if a["trigger"] == "score"]
    subjects = {(alert["watch"], alert["document_id"]) for alert in alerts}
    assert len(subjects) == len(alerts), "an alert came twice"
    assert len(alerts) == sum(w.alerts["score"] for w in engine.watches), "alerts were miscounted"
    return Counter(
        {
            "documents, each counted once": len(load.topics),
            "labels, each kept once": len(kept),
            "alerts, each sent once": len(alerts),
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    run_and_report(soak, arguments.rounds, arguments.seed)


if __name__ == "__main__":
    main()
