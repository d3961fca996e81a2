"""Losing the machine, with real Litestream, S3 server and broker. The stream is synthetic.

`make test-failover` runs it, and prints the figures in docs/failover.md.
"""

import base64
import json
import os
import random
import re
import shutil
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import datetime

import pytest
from kafka import KafkaProducer

from benchmarks.end_to_end import read_topic, write_config
from scalstream.store.database import read_only
from scalstream.store.labels import stored_labels
from scalstream.store.reader import last_snapshot
from scalstream.store.writer import Store
from scripts import soak, soak_load, soak_split
from scripts.daemon_process import DaemonProcess
from tests.daemon import test_on_files
from tests.daemon.synthetic import QUERIES, documents, lines
from tests.faults.commands import command
from tests.replica.machine import RECIPE, Bucket, Machine, wait_for

PRIVATE = "xylophonequartz"


@pytest.fixture
def bucket(tmp_path):
    made = Bucket(tmp_path / "s3")
    made.start()
    yield made
    made.stop()


class NotedLoad(soak_load.Load):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.posted_at = {}

    def _post(self, labels):
        if stored := super()._post(labels):
            self.posted_at |= dict.fromkeys((label["id"] for label in labels), time.time())
        return stored


@contextmanager
def under_load(broker, prefix, machine):
    load = NotedLoad(broker.address, prefix, machine.daemon, 0)
    with ThreadPoolExecutor(2) as threads:
        loads = [threads.submit(load.produce), threads.submit(load.review)]
        try:
            yield load
        finally:
            load.stopping.set()
    for ended in loads:
        ended.result()


def replace(machine, meanwhile=lambda: None):
    """Returns the span of time whose commits may be lost."""
    machine.lose()
    lost_at = time.time()
    meanwhile()
    reached = machine.start()
    seconds, size = time.time() - lost_at, machine.state.stat().st_size / 1e6
    print(
        f"\nready {seconds:.0f} s after the loss, on {size:.0f} MB that were at most"
        f" {lost_at - reached:.1f} s old; load average {os.getloadavg()[0]:.1f}"
    )
    return reached, lost_at + 1


def wait_for_work(machine, load):
    """Until it has counted what was sent so far, and taken more verdicts."""
    daemon, sent, posted = machine.daemon, len(load.topics), len(load.posted_at)
    daemon.wait_for(lambda: daemon.metric("documents_total") > sent)
    daemon.wait_for(lambda: len(load.posted_at) > posted)


def meaning(topic, message):
    """What must be the same under one id. A document that is screened again is scored anew."""
    if message.get("trigger") == "score":
        return message["watch"], message["document_id"], message["text"]
    return json.dumps(message["origin"] if topic == "dead_letters" else message)


def do_the_accounts(broker, prefix, machine, load, gaps):
    def read(topic):
        return read_topic(broker.address, f"{prefix}.{topic}")

    def kept():
        return Counter(row.id for row in stored_labels(machine.state, None, retired=False))

    def dead():
        letters = read("dead_letters")
        assert {letter["reason"] for letter in letters} <= {"unknown_request"}
        return {json.loads(base64.b64decode(letter["value_base64"]))["id"] for letter in letters}

    def in_a_gap(moment):
        return any(start <= moment <= end for start, end in gaps)

    daemon = machine.daemon
    daemon.wait_for(lambda: daemon.metric("documents_total") >= len(load.topics))
    daemon.wait_for(lambda: load.acknowledged <= kept().keys() | dead() | load.posted_at.keys())
    machine.stop()
    assert last_snapshot(machine.state).engine.documents_seen == len(load.topics)

    sent = {
        topic: read(topic) for topic in ("alerts", "label_requests", "estimates", "dead_letters")
    }
    meanings = defaultdict(set)
    for topic, messages in sent.items():
        for message in messages:
            meanings[message["id"]].add(meaning(topic, message))
    assert [each for each in meanings.values() if len(each) > 1] == []
    scored = [alert for alert in sent["alerts"] if alert["trigger"] == "score"]
    distinct = {alert["id"] for alert in scored}
    assert len(distinct) == len({(alert["watch"], alert["document_id"]) for alert in scored})
    with read_only(machine.state) as db:
        inbox = {id for (id,) in db.execute("SELECT id FROM alerts")}
    assert inbox <= meanings.keys()

    assert set(kept().values()) == {1}
    lost, letters = load.acknowledged - kept().keys(), dead()
    asked_at = {r["id"]: datetime.fromisoformat(r["time"]) for r in sent["label_requests"]}
    assert all(in_a_gap(load.posted_at[id]) for id in lost - letters)
    assert all(in_a_gap(asked_at[id].timestamp()) for id in letters)
    figures = {
        "documents, each counted once": len(load.topics),
        "ids, each of one message": len(meanings),
        "alerts that came again under their id": len(scored) - len(distinct),
        "alerts that were sent and are not in the inbox": len(distinct - inbox),
        "verdicts kept": len(kept()),
        "verdicts lost that came over HTTP": len(lost - letters),
        "verdicts that became dead letters": len(letters),
    }
    print("", *(f"{count:9,} {name}" for name, count in figures.items()), sep="\n")
    return figures


def test_each_document_counts_once_and_each_id_means_one_thing(broker, prefix, tmp_path, bucket):
    config = write_config(tmp_path / "s.toml", broker.address, prefix, QUERIES, soak.SETTINGS)
    broker.create_topic(f"{prefix}.documents", partitions=3)
    pauses, gaps = random.Random(0), []
    with Machine(config, bucket) as machine:
        with under_load(broker, prefix, machine) as load:
            for outage in (False, False, True, False):
                wait_for_work(machine, load)
                machine.wait_until_copied()
                time.sleep(pauses.uniform(2, 8))
                if outage:  # so that the replica is certain to lack messages that were sent
                    bucket.stop()
                    for _ in range(5):
                        wait_for_work(machine, load)
                        time.sleep(1)
                gaps.append(replace(machine, bucket.start if outage else lambda: None))
            wait_for_work(machine, load)
        figures = do_the_accounts(broker, prefix, machine, load, gaps)
    assert figures["alerts that came again under their id"]
    assert figures["verdicts lost that came over HTTP"]


def test_a_restored_coordinator_takes_over_and_no_alert_is_repeated(
    broker, prefix, tmp_path, bucket
):
    config = write_config(tmp_path / "s.toml", broker.address, prefix, QUERIES, soak_split.SETTINGS)
    broker.create_topic(f"{prefix}.documents", partitions=2)
    with (
        Machine(config, bucket, "coordinate") as machine,
        DaemonProcess(config, "screen", "screener"),
    ):
        with under_load(broker, prefix, machine) as load:
            wait_for_work(machine, load)
            machine.wait_until_copied()
            bucket.stop()
            for _ in range(5):
                wait_for_work(machine, load)
                time.sleep(1)
            gaps = [replace(machine, bucket.start)]
            wait_for_work(machine, load)
        figures = do_the_accounts(broker, prefix, machine, load, gaps)
    assert not figures["alerts that came again under their id"]


def test_a_full_reservoir_on_a_machine_with_no_compiled_code(
    broker, prefix, tmp_path, bucket, monkeypatch
):
    top = 'audit = {every = "never", on_drift = false}'
    config = write_config(tmp_path / "s.toml", broker.address, prefix, QUERIES, top)
    broker.create_topic(f"{prefix}.documents", partitions=3)
    backlog = 200_000
    with Machine(config, bucket) as machine:
        with closing(KafkaProducer(bootstrap_servers=broker.address, linger_ms=50)) as producer:
            for line in lines(documents(backlog)).splitlines():
                producer.send(f"{prefix}.documents", line.encode())
        daemon = machine.daemon
        daemon.wait_for(lambda: daemon.metric("documents_total") == backlog, seconds=900)
        machine.wait_until_copied()
        monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "empty"))
        replace(machine)
        assert daemon.metric("documents_total") == backlog


@pytest.fixture
def on_files(tmp_path):
    private = json.dumps({"id": "private", "text": f"{QUERIES['cards']} {PRIVATE}"})
    (tmp_path / "posts.jsonl").write_text(f"{lines(documents(500))}{private}\n")
    return test_on_files.write_config(tmp_path, "files.follow = true")


def holds_private(folder):
    return any(
        PRIVATE.encode() in path.read_bytes() for path in folder.glob("*.db*") if path.is_file()
    )


def test_erased_text_leaves_the_replica_with_its_retention(on_files, tmp_path, bucket):
    # The recipe, with seconds for its hours and for Litestream's own intervals.
    quick = re.sub(r": (\d)h", r": \g<1>0s", (RECIPE / "litestream.yml").read_text())
    quick += "levels: [{interval: 2s}, {interval: 5s}]\nl0-retention: 5s\n"
    (tmp_path / "quick.yml").write_text(f"{quick}l0-retention-check-interval: 1s\n")
    with Machine(on_files, bucket, litestream_config=tmp_path / "quick.yml") as machine:
        machine.daemon.wait_for(lambda: machine.daemon.metric("documents_total") == 501)
        machine.wait_until_copied()
        assert holds_private(tmp_path / "copy")
        assert "Litestream keeps old bytes" in command(on_files, "forget", "private")
        machine.wait_until_copied()
        assert not holds_private(tmp_path / "copy")
        earlier = bucket.files()
        wait_for(lambda: not earlier & bucket.files())
        replace(machine)
        assert machine.daemon.metric("documents_total") == 501
        assert not holds_private(machine.disk)


def test_the_steps_that_erase_at_once(on_files, tmp_path, bucket):
    with Machine(on_files, bucket) as machine:
        machine.daemon.wait_for(lambda: machine.daemon.metric("documents_total") == 501)
        machine.wait_until_copied()
        machine.stop()
        assert holds_private(machine.disk)
        command(on_files, "forget", "private")
        shutil.rmtree(machine.disk / ".scalstream.db-litestream")
        bucket.stop()
        shutil.rmtree(bucket.folder / "state")
        bucket.start()
        assert not holds_private(machine.disk)
        machine.start()
        machine.wait_until_copied()
        replace(machine)
        assert machine.daemon.metric("documents_total") == 501
        assert not holds_private(machine.disk)


def test_a_backup_takes_the_place_of_a_newer_replica(on_files, tmp_path, bucket):
    with Machine(on_files, bucket) as machine:
        machine.daemon.wait_for(lambda: machine.daemon.metric("documents_total") == 501)
        command(on_files, "backup", str(tmp_path / "backup.db"))
        command(on_files, "forget", "private")
        machine.wait_until_copied()
        assert not holds_private(tmp_path / "copy")
        machine.stop()
        command(on_files, "restore", str(tmp_path / "backup.db"))
        shutil.rmtree(machine.disk / ".scalstream.db-litestream")
        machine.start()
        machine.wait_until_copied()
        assert holds_private(tmp_path / "copy")


def test_no_commit_is_skipped_while_litestream_checkpoints(on_files, bucket):
    """Litestream 0.5.10 fails this."""
    machine, pauses, commits = Machine(on_files, bucket), random.Random(0), 3000
    machine.disk.mkdir()
    with closing(Store(machine.state)) as store:
        machine.start_litestream()
        try:
            wait_for(bucket.files)
            for number in range(commits):
                with store.transaction() as db:
                    row = (f"fact {number}", pauses.randbytes(20_000))
                    db.execute("INSERT INTO facts VALUES (?, ?)", row)
                time.sleep(pauses.uniform(0, 0.02))
        finally:
            machine.stop_litestream()
    fetched = machine.fetch()
    assert fetched, "the replica cannot be read"
    with closing(Store(fetched)) as copy, copy.transaction() as db:
        assert db.execute("SELECT count(*) FROM facts").fetchone() == (commits,)


def test_a_replica_that_cannot_be_read_is_never_taken_for_none(on_files, bucket):
    bucket.stop()
    machine = Machine(on_files, bucket)
    assert machine.restore() != 0
    assert list(machine.disk.iterdir()) == []
