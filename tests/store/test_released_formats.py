"""Each released format has a state file here, which is never written again."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from scalstream.config.loading import load_config
from scalstream.daemon.stored_engine import open_engine
from scalstream.store.database import FORMAT_VERSION, format_of, read_only
from scalstream.store.labels import stored_labels
from scalstream.store.writer import Store
from tests.daemon.synthetic import documents, lines
from tests.daemon.test_on_files import write_config
from tests.faults.commands import command, running

HELD = {
    1: {"documents": 400, "labels": 56, "relevant": 26},
    2: {"documents": 400, "labels": 58, "relevant": 27},
    3: {"documents": 400, "labels": 66, "relevant": 32, "archived": 62},
}
ROOT, TABLE = Path(__file__).parents[2], ["table", 1]
SETTINGS = 'files.follow = true\nbudget.request_expiry = "36500d"\naudit.subsample = 5'


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_released_state_file_opens_whole_and_its_audit_ends(tmp_path, version):
    held, made = HELD[version], documents(600)
    state = shutil.copy(
        Path(__file__).with_name(f"format-{version}.db"), tmp_path / "scalstream.db"
    )
    (tmp_path / "posts.jsonl").write_text(lines(made[400:]))
    config = write_config(tmp_path, SETTINGS)
    with running(config) as daemon:
        daemon.truth = {each.id: each.topics for each in made}
        daemon.wait_for(lambda: daemon.metrics()["documents_total",] == held["documents"] + 200)
        watch = daemon.watch("cards")
        assert watch["labels_received"] == held["labels"]
        assert watch["relevant_found"] == held["relevant"]
        assert watch["audit"]["documents"] == held["documents"]
        assert len(list(stored_labels(state, None, False))) == held["labels"]
        daemon.wait_for(lambda: not daemon.review() and daemon.watch("cards")["audits_completed"])
    assert "sample.jsonl:0:400 not_json" in command(config, "dead-letters", "list")


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION))
def test_a_migration_that_is_killed_at_any_point_ends_whole_at_the_next_start(tmp_path, version):
    def contents(path):
        with read_only(path) as db:
            tables = db.execute(
                "SELECT name, sql, type, rootpage > 0 FROM sqlite_master"
            ).fetchall()
            rows = [
                db.execute(f"SELECT * FROM {n}").fetchall() for n, _, *t in tables if t == TABLE
            ]
            return format_of(db, path), tables, rows

    source = Path(__file__).with_name(f"format-{version}.db")
    module = "tests.store.killed_migrations"
    subprocess.run([sys.executable, "-m", module, source, tmp_path], check=True, cwd=ROOT)
    whole, left_at = contents(tmp_path / "whole.db"), set()
    assert whole[0] == FORMAT_VERSION
    for path in list(tmp_path.glob("killed-*.db")):
        left_at.add(contents(path)[0])
        Store(path).close()
        assert contents(path) == whole
    assert left_at >= set(range(version, FORMAT_VERSION))


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_released_files_verdicts_are_the_same_from_the_archive(tmp_path, version):
    state = shutil.copy(
        Path(__file__).with_name(f"format-{version}.db"), tmp_path / "scalstream.db"
    )
    before = list(stored_labels(state, None, True))
    with open_engine(load_config(write_config(tmp_path))) as stored:
        stored.engine.set_watches([], time.time())
        stored.commit()
        assert "case" not in {record.kind for record in stored.store.records()}
    assert list(stored_labels(state, None, True)) == before
    assert len(before) == HELD[version]["labels"] + HELD[version].get("archived", 0)
