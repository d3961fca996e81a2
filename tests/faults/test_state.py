"""Backups, and a state file that is damaged, too new, in use or out of room."""

import json
import resource
import shutil
import sqlite3
from contextlib import closing

import pytest

from scalstream.store.labels import stored_labels
from scalstream.store.reader import last_snapshot
from scalstream.store.writer import Store
from scripts.daemon_process import DaemonProcess
from scripts.sample_state import DOCUMENTS, write_sample
from tests.daemon.synthetic import documents, lines
from tests.daemon.test_on_files import append, output, write_config
from tests.faults.commands import command, run_to_the_end, running

FOLLOW = "files.follow = true"


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    path = tmp_path_factory.mktemp("sample") / "sample.db"
    write_sample(path)
    return path


@pytest.fixture
def config(tmp_path):
    (tmp_path / "posts.jsonl").touch()
    return write_config(tmp_path)


@pytest.fixture
def state(tmp_path, sample):
    return shutil.copy(sample, tmp_path / "scalstream.db")


def execute(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(statement)


def overwrite_a_page(path):
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2 // 4096 * 4096)
        file.write(b"\xff" * 4096 * 3)


DAMAGE = {
    "overwritten": (overwrite_a_page, "scalstream restore"),
    "cut short": (lambda p: p.write_bytes(p.read_bytes()[:40_000]), "scalstream restore"),
    "emptied": (lambda p: p.write_bytes(b""), "is empty"),
    "newer": (lambda p: execute(p, "PRAGMA user_version = 99"), "newer scalstream"),
}


def test_a_backup_of_a_running_daemon_restores_and_no_id_changes_its_meaning(tmp_path, config):
    posts, backup, made = tmp_path / "posts.jsonl", tmp_path / "backup.db", documents(1500)
    append(posts, lines(made[:500]))
    with running(write_config(tmp_path, FOLLOW)) as daemon:
        daemon.truth = {each.id: each.topics for each in made}
        labels = daemon.wait_for(daemon.review)
        command(config, "backup", backup)
        with pytest.raises(ValueError, match="--replace"):
            command(config, "backup", backup)
        with pytest.raises(ValueError, match="part of the state"):
            command(config, "backup", tmp_path / "scalstream.db", "--replace")
        with pytest.raises(OSError, match="stop it first"):
            command(config, "restore", backup)
        append(posts, lines(made[500:1000]))
        daemon.wait_for(lambda: daemon.metrics()["documents_total",] == 1000)
        daemon.wait_for(daemon.review)
    assert backup.stat().st_mode & 0o777 == 0o600

    assert "replaced-" in command(config, "restore", backup)
    (replaced,) = tmp_path.glob("scalstream.db.replaced-*Z")
    assert len(list(stored_labels(replaced, None, False))) > labels
    # The stream goes another way this time, as it does whenever batches fall differently.
    posts.write_text(lines(made[:500] + made[1000:]))
    run_to_the_end(write_config(tmp_path))
    status = last_snapshot(tmp_path / "scalstream.db").engine
    assert (status.documents_seen, status.watches[0].labels_received) == (1000, labels)
    texts = {}
    for request in output(tmp_path, "label-requests"):
        assert texts.setdefault(request["id"], request["text"]) == request["text"]


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_bad_state_file_is_refused_untouched_and_never_copied(config, state, sample, kind):
    spoil, complaint = DAMAGE[kind]
    spoil(state)
    before, good = state.read_bytes(), shutil.copy(sample, state.with_name("good.db"))
    with pytest.raises((OSError, ValueError), match=complaint):
        run_to_the_end(config)
    with pytest.raises((OSError, ValueError), match=complaint):
        command(config, "backup", good, "--replace")
    assert (state.read_bytes(), good.read_bytes()) == (before, sample.read_bytes())

    command(config, "restore", good)
    (bad,) = state.parent.glob("*.replaced-*Z")
    with pytest.raises((OSError, ValueError), match="bad-copy") as refusal:
        command(config, "restore", shutil.copy(bad, state.with_name("bad-copy.db")))
    assert "scalstream restore" not in str(refusal.value)
    assert "afresh" not in str(refusal.value)
    assert last_snapshot(state).engine.documents_seen == DOCUMENTS
    assert not list(state.parent.glob("*.partial"))


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE records SET body = substr(body, 2) WHERE kind = 'case'",
        "DELETE FROM records WHERE kind = 'ledger'",
        "UPDATE watch_edits SET body = CAST(x'ff' AS TEXT)",
    ],
)
def test_a_damaged_record_is_named_as_damage(config, state, statement):
    execute(state, "INSERT INTO watch_edits VALUES ('w', '{\"watch\":null,\"configured\":null}')")
    execute(state, statement)
    with pytest.raises(OSError, match=r"is damaged .*`scalstream restore`"):
        run_to_the_end(config)


def test_the_log_of_a_deleted_state_file_is_not_applied_to_a_new_one(tmp_path, state):
    with closing(Store(state)) as store:
        with store.transaction() as db:
            db.execute("UPDATE records SET key = key + 1000000")
        shutil.copy(f"{state}-wal", tmp_path / "new.db-wal")
    with closing(Store(tmp_path / "new.db")) as store:
        assert not list(store.records())


@pytest.mark.slow
def test_without_room_the_daemon_ends_with_a_message_and_loses_nothing(tmp_path, config):
    """A limit on the size of files stands in for a full disk, since it needs no privilege."""
    made = documents(4000)
    append(tmp_path / "posts.jsonl", lines(made[:500]))
    with DaemonProcess(write_config(tmp_path, FOLLOW)) as daemon:
        lease = {"reviewer": "a", "count": 1}
        (request,) = daemon.wait_for(
            lambda: daemon.request("POST", "/api/v1/review/leases", json=lease).json()["requests"]
        )
        label = {"request_id": request["id"], "verdict": "relevant"}
        daemon.request("POST", "/api/v1/labels", json={"labels": [label]}).raise_for_status()
        room = (tmp_path / "scalstream.db-wal").stat().st_size
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (room, room))
        append(tmp_path / "posts.jsonl", lines(made[500:]))
        assert daemon.process.wait(120) == 1
        assert "free some space" in daemon.log.read_text().splitlines()[-1]
    run_to_the_end(write_config(tmp_path))
    status = json.loads(command(config, "status", "--json"))
    assert (status["documents_seen"], status["watches"][0]["labels_received"]) == (4000, 1)
