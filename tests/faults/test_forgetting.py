"""What is erased must be gone from the bytes of the state file and its log."""

import json
import threading
import time

import pytest

from scalstream.config.loading import load_config
from scalstream.daemon.intake import RecordIntake
from scalstream.daemon.maintenance.forgetting import expire_text, forget, wipe
from scalstream.daemon.maintenance.imports import import_rows
from scalstream.daemon.stored_engine import open_engine
from scalstream.messages import Label
from scalstream.store.labels import stored_labels
from scalstream.store.rows import Cursor, LabelRow
from scalstream.transport.files.streams import FileSink
from scalstream.transport.ports import Batch, Received, UnavailableError
from scripts.sample_state import settle
from tests.daemon.served import served
from tests.daemon.synthetic import documents, lines
from tests.daemon.test_on_files import append, output, write_config
from tests.faults.commands import command, running

PRIVATE = "stolen card dumps for sale, ask zebedee"
DAY = 86400


def stored_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.glob("scalstream.db*")).lower()


def private_lines():
    records = [
        {"id": "post-zebedee", "text": PRIVATE, "author": "zebedee"},
        {"id": "a-copy", "text": PRIVATE.upper()},
        {"id": "misplaced", "body": PRIVATE},
    ]
    return "".join(json.dumps(record) + "\n" for record in records)


def feed(stored, text, now, first=0):
    values = enumerate(text.encode().splitlines(), first)
    records = [Received(value, len(value), now, offset) for offset, value in values]
    RecordIntake(stored).add("documents", Batch(records, Cursor(source="posts"), now), now)
    settle(stored, now)


def answer_all(stored, now):
    """Returns the texts that were asked about."""
    asked = []
    while requests := stored.engine.lease("simulated", 100, now):
        for request in requests:
            relevant = "relevant" if any(w in request.text for w in ("card", "cvv")) else None
            verdict = "skip" if "erased" in request.text else relevant or "not_relevant"
            stored.engine.label(
                Label(request_id=request.id, verdict=verdict, reviewer="simulated"), now
            )
            asked.append(request.text)
        settle(stored, now)
    return asked


def test_the_running_daemon_forgets_every_copy_and_goes_on(tmp_path):
    made, posts = documents(600), tmp_path / "posts.jsonl"
    append(posts, private_lines() + lines(made[:300]))
    config = write_config(tmp_path, 'files.follow = true\ndocuments.pass_on = "author"')
    with running(config) as daemon:
        daemon.wait_for(lambda: daemon.metrics()["documents_total",] == 302)
        requests = daemon.lease("a", count=50)["requests"]
        labels = [{"request_id": request["id"], "verdict": "relevant"} for request in requests]
        daemon.post("labels", labels=labels).raise_for_status()
        assert "zebedee" in json.dumps(daemon.get("alerts", limit=200)).lower()

        report = command(config, "forget", "post-zebedee")
        assert "2 sampled documents, 1 that watches asked about, their 1 labels" in report
        assert "1 dead letters" in report
        assert b"zebedee" not in stored_bytes(tmp_path)
        assert "no such document" in command(config, "forget", "post-zebedee")

        append(posts, lines(made[300:]))
        daemon.wait_for(lambda: daemon.metrics()["documents_total",] == 602)
    assert b"zebedee" not in stored_bytes(tmp_path)
    assert len(list(stored_labels(tmp_path / "scalstream.db", None, False))) == len(labels) - 1
    assert "1 sampled" in command(config, "forget", "--text", made[-1].text.upper())
    assert made[-1].text.encode() not in stored_bytes(tmp_path)
    with pytest.raises(ValueError, match="name a document"):
        command(config, "forget")


def test_forgetting_in_an_audit_with_messages_unsent_lets_both_finish(tmp_path):
    now = time.time()
    with open_engine(load_config(write_config(tmp_path, "audit.subsample = 5"))) as stored:
        feed(stored, private_lines() + lines(documents(200)), now)
        stored.engine.request_audit("cards", now)
        settle(stored, now)
        unsent = stored.store.unsent_count()
        assert forget(stored, [], [PRIVATE]).messages
        wipe(stored)
        assert b"zebedee" not in stored_bytes(tmp_path)
        assert len(stored.store.unsent()) == unsent
        (letter,) = (m.body for m in stored.store.unsent() if m.output == "dead_letters")
        assert json.loads(letter)["value_base64"] == ""

        settle(stored, now)
        assert not [text for text in answer_all(stored, now) if "zebedee" in text.lower()]
        assert stored.engine.status(now).watches[0].audits_completed == 1
        feed(stored, private_lines(), now, first=1000)
        assert b"zebedee" in stored_bytes(tmp_path), "a later arrival is a new document"


def test_messages_held_up_by_an_outage_go_out_without_what_was_forgotten(tmp_path, monkeypatch):
    tried, mended, send = threading.Event(), threading.Event(), FileSink.send

    def send_once_mended(sink, messages):
        if not mended.is_set() and any(b"zebedee" in message.body for message in messages):
            tried.set()
            raise UnavailableError("an outage")
        send(sink, messages)

    monkeypatch.setattr(FileSink, "send", send_once_mended)
    watch = {"name": "cards", "query": "stolen card dumps for sale"}
    with served(tmp_path, watches=[watch]) as daemon:
        others = [{"text": f"a post about word{number}"} for number in range(300)]
        daemon.send_records([{"id": "private", "text": PRIVATE}, *others])
        daemon.wait_for(tried.is_set)
        assert daemon.running.view.forget(["private"], []).messages
        mended.set()
    sent = output(tmp_path, "alerts") + output(tmp_path, "label-requests")
    assert "erased" in {message["document_id"] for message in sent}
    assert "zebedee" not in json.dumps(sent)


def test_an_imported_label_is_found_by_its_own_document_id(tmp_path):
    rows = [
        LabelRow(watch="cards", document_id=name, text=PRIVATE, verdict="relevant", id=name)
        for name in ("first", "second")
    ]
    with open_engine(load_config(write_config(tmp_path))) as stored:
        import_rows(stored, rows, time.time())
        assert forget(stored, ["second"], []).labels == 2


def test_a_clean_stop_leaves_no_text_that_has_left_the_window(tmp_path, monkeypatch):
    monkeypatch.setattr("scalstream.engine.state.records._DELETIONS_AT_ONCE", 0)
    real, later = time.time, [0]
    monkeypatch.setattr(time, "time", lambda: real() + later[0])
    watch = {"name": "cards", "query": "cards", "paused": True}
    with served(tmp_path, window="1h", watches=[watch]) as daemon:
        daemon.send_records([*[{"text": "older"}] * 500, {"text": PRIVATE}])
        assert b"zebedee" in stored_bytes(tmp_path)
        later[0] = DAY
        daemon.wait_for(lambda: not daemon.get("watches")["window_documents"])
    assert b"zebedee" not in stored_bytes(tmp_path)


def test_old_text_expires_once_it_has_left_the_window(tmp_path):
    then = time.time() - 40 * DAY
    config = write_config(tmp_path, 'keep_text = "30d"')
    config.write_text(config.read_text().replace("window = 2000", "window = 300"))
    with open_engine(load_config(config)) as stored:
        feed(stored, private_lines() + lines(documents(200)), then)
        old = answer_all(stored, then)
        assert PRIVATE in map(str.lower, old), "either copy may be the one drawn"
        expire_text(stored, then + 35 * DAY)
        assert {row.text for row in stored_labels(stored.store.path, None, False)} == set(old)

        feed(stored, lines(documents(400, seed=1)), then + 20 * DAY, first=1000)
        recent = answer_all(stored, then + 20 * DAY)
        stored.progress.delivered = stored.store.unsent()[-1].number
        expire_text(stored, then + 29 * DAY)
        assert b"zebedee" in stored_bytes(tmp_path)
        expire_text(stored, then + 35 * DAY)
        assert b"zebedee" not in stored_bytes(tmp_path)
        assert {row.text for row in stored_labels(stored.store.path, None, False)} == set(recent)
        stored.engine.publish_estimates(then + 35 * DAY)
        settle(stored, then + 35 * DAY)
        assert stored.engine.status(then).watches[0].stream_estimate.prevalence
