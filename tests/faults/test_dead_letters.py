import base64
import json
from contextlib import closing

import pytest

from scalstream.config.loading import load_config
from scalstream.daemon.intake import RecordIntake, WrongLayoutError
from scalstream.daemon.stored_engine import open_engine
from scalstream.engine.state.records import Changes
from scalstream.store import dead_letters
from scalstream.store.rows import Cursor, Rejected
from scalstream.store.writer import DaemonChanges, Store
from scalstream.transport.ports import Batch, Received
from tests.daemon.synthetic import documents, lines
from tests.daemon.test_on_files import append, output, write_config
from tests.faults.commands import command, run_to_the_end, running


def batch(values):
    records = [Received(value, len(value or b""), 0.0, at) for at, value in enumerate(values)]
    return Batch(records, Cursor(source="posts"), None)


@pytest.mark.parametrize(
    ("unusable", "one_usable_in", "stops"),
    [(b'{"body": "a"}', 30, True), (b'{"body": "a"}', 5, False), (None, 3000, False)],
)
def test_only_a_stream_that_is_nearly_all_unusable_is_stopped(
    tmp_path, unusable, one_usable_in, stops
):
    values = [unusable if at % one_usable_in else b'{"text": "a"}' for at in range(3000)]
    with open_engine(load_config(write_config(tmp_path))) as stored:
        if stops:
            with pytest.raises(WrongLayoutError, match="no text at text"):
                RecordIntake(stored).add("documents", batch(values), 0.0)
        else:
            RecordIntake(stored).add("documents", batch(values), 0.0)
        seen = stored.engine.status(0.0).documents_seen
        assert seen + len(stored.progress.dead_letters) == (0 if stops else 3000)


def test_dead_letters_are_listed_and_count_once_after_a_fix(tmp_path):
    made = documents(600)
    wrong = lines(made[400:]).replace('"text"', '"body"')
    (tmp_path / "posts.jsonl").write_text(lines(made[:400]) + wrong + "\x1b[31m not JSON\n")
    label = {"watch": "malware", "document_id": "x", "text": "botnet", "verdict": "relevant"}
    append(tmp_path / "labels.jsonl", json.dumps(label) + "\n")
    config = write_config(tmp_path)
    run_to_the_end(config)

    shown = command(config, "dead-letters", "list", "--limit", 300)
    assert shown.startswith("200 documents: no_text\n")
    assert "posts.jsonl:0:600 not_json" in shown
    assert "\x1b" not in shown
    row = json.loads(command(config, "dead-letters", "list", "--json", "--reason", "unknown_watch"))
    assert json.loads(base64.b64decode(row["value_base64"])) == label
    published = next(each for each in output(tmp_path, "dead-letters") if each["kind"] == "label")
    assert all(published[name] == value for name, value in row.items() if name != "time")
    assert "Took in 0 dead letters; 202 are still" in command(config, "dead-letters", "replay")

    write_config(tmp_path, watches=["cards", "malware"])
    assert "Took in 1 dead letters; 201 are still" in command(config, "dead-letters", "replay")

    mended = 'documents.text = ["text", "body"]\nfiles.follow = true'
    with running(write_config(tmp_path, mended, watches=["cards", "malware"])) as daemon:
        assert "Took in 200 dead letters; 1 are" in command(config, "dead-letters", "replay")
        assert "Took in 0 dead letters; 1 are" in command(config, "dead-letters", "replay")
        assert daemon.metrics()["documents_total",] == 600
        assert daemon.watch("malware")["labels_received"] == 1
    late = {each.id for each in made[400:]}
    assert late & {alert["document_id"] for alert in output(tmp_path, "alerts")}
    assert len(output(tmp_path, "dead-letters")) == 202


def test_the_oldest_make_way(tmp_path, monkeypatch):
    monkeypatch.setattr(dead_letters, "MOST_KEPT_BYTES", 6000)
    with closing(Store(tmp_path / "state.db")) as store:
        for offset in range(10):
            row = Rejected("labels", "", "", 0, "", 0, 0, offset, 0, False, None, bytes(1000))
            store.commit(Changes(), DaemonChanges(rejected=[row]))
        assert [row.offset for _, row in store.dead_letters(0)] == [7, 8, 9]
