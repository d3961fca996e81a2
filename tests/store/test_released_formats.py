"""Each released format has a state file here, which is never written again."""

import shutil
from pathlib import Path

import pytest

from scalstream.store.database import FORMAT_VERSION
from scalstream.store.labels import stored_labels
from tests.daemon.synthetic import documents, lines
from tests.daemon.test_on_files import write_config
from tests.faults.commands import command, running

HELD = {
    1: {"documents": 400, "labels": 56, "relevant": 26},
    2: {"documents": 400, "labels": 58, "relevant": 27},
    3: {"documents": 400, "labels": 62, "relevant": 25},
}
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
