"""After `forget`, nothing that was made from a text is in a file, and no copy goes elsewhere."""

import base64
import json
import os
import time
from contextlib import suppress
from pathlib import Path
from string import ascii_lowercase

import pytest

from scalstream.config.loading import load_config
from scalstream.daemon.maintenance.forgetting import forget, wipe
from scalstream.daemon.stored_engine import open_engine
from scalstream.engine.state.records import Changes, Record
from scalstream.learning.embeddings import embeddings_of
from scalstream.messages import Label
from scalstream.store.backups import back_up
from scalstream.store.database import read_only
from scalstream.store.writer import DaemonChanges, Store
from scripts.sample_state import settle
from tests.daemon.synthetic import documents, lines
from tests.daemon.test_on_files import write_config
from tests.faults.test_forgetting import PRIVATE, answer_all, feed, stored_bytes


def fixed_secret(folder):
    """A setting under which every run draws the same documents."""
    (folder / "secret").write_text("a synthetic secret for tests")
    return 'secret = {file = "secret"}'


def configured(folder, more=""):
    return load_config(write_config(folder, f"audit.subsample = 5\n{fixed_secret(folder)}\n{more}"))


def every_byte(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file()).lower()


def records(stored, kind):
    return [json.loads(each.body) for each in stored.store.records() if each.kind == kind]


def test_a_running_audit_loses_its_verdict_on_a_forgotten_document(tmp_path):
    now, made = time.time(), documents(200)
    with open_engine(configured(tmp_path)) as stored:
        feed(stored, lines(made), now)
        answer_all(stored, now)
        stored.engine.request_audit("cards", now)
        settle(stored, now)
        run = stored.engine._parts.audits.running[stored.engine.watch_number("cards")]
        while len(run.record.state.answers) < 3:
            for request in stored.engine.lease("simulated", 100, now):
                stored.engine.label(Label(request_id=request.id, verdict="relevant"), now)
            settle(stored, now)
        position, answer = next(iter(run.record.state.answers.items()))
        assert answer.relevant is not None

        forget(stored, [run.documents[position].document.id], [])
        (audit,) = records(stored, "audit")
        (first, *later) = audit["state"]["history"]
        assert (first["asked"], first["answers"]) == ([position], [[None, False]])
        assert later[0]["answers"][0][0] is not None
        settle(stored, now)
        answer_all(stored, now)
        assert stored.engine.status(now).watches[0].audit_estimate.audit.unanswered == 1


def test_a_campaign_loses_the_sketch_of_a_forgotten_first_text(tmp_path):
    now, words = (
        time.time(),
        f"{PRIVATE} " + " ".join(f"filler{letter}" for letter in ascii_lowercase),
    )
    members = [{"id": f"m{n}", "text": f"{words} and {n}"} for n in range(30)]
    members[0]["text"] = f"{words} a first one with more words"
    text = "".join(json.dumps(member) + "\n" for member in members)
    with open_engine(configured(tmp_path)) as stored:
        feed(stored, text + lines(documents(100)), now)
        ((_, signature, *_),) = records(stored, "campaign")
        forget(stored, ["m0"], [])
        wipe(stored)
        assert signature.encode() not in stored_bytes(tmp_path)

        feed(stored, text.split("\n", 1)[1], now, first=1000)
        assert records(stored, "campaign"), "the others form a campaign of their own"
        assert signature.encode() not in stored_bytes(tmp_path)


def test_broken_and_unkept_dead_letters_lose_the_text(tmp_path):
    whole = json.dumps({"id": "misplaced", "body": PRIVATE})
    with open_engine(configured(tmp_path)) as stored:
        feed(stored, f"{whole}\n{whole[:-1]}\nanother\n{lines(documents(50))}", time.time())
        with stored.store.transaction() as db:  # as if newer ones had pushed it out
            db.execute("DELETE FROM dead_letters WHERE offset = 0")
        assert forget(stored, [], [PRIVATE]).dead_letters == 2
        wipe(stored)
        assert b"zebedee" not in stored_bytes(tmp_path)
        letters = [json.loads(m.body) for m in stored.store.unsent() if m.output == "dead_letters"]
        values = [base64.b64decode(letter["value_base64"]) for letter in letters]
        assert values == [b"", b"", b"another"]


def open_files():
    found = set()
    for link in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            found.add(str(link.readlink()))
    return found


@pytest.fixture
def large_store(tmp_path):
    """More than SQLite's cache holds, so that its temporary files are really opened."""
    (folder := tmp_path / "the state's folder").mkdir()
    store = Store(folder / "state.db")
    saved = [Record("a", key, os.urandom(1000)) for key in range(30_000)]
    store.commit(Changes(saved=saved), DaemonChanges())
    yield store
    store.close()


def temporary_files_during(db, action):
    """SQLite calls back as it works, so that no short-lived file is missed."""
    before, seen = open_files(), set()
    db.set_progress_handler(lambda: seen.update(open_files() - before), 500)
    action()
    db.set_progress_handler(None, 0)
    return {Path(name).parent for name in seen if "etilqs_" in name}


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="it reads Linux's /proc")
def test_sqlite_opens_no_temporary_file_outside_the_states_folder(large_store, tmp_path):
    store, folder = large_store, large_store.path.resolve().parent
    assert temporary_files_during(store._db, store.wipe) == {folder}

    def change_much():  # which needs a statement journal, and keeps it in memory
        with store.transaction() as db:
            db.execute("UPDATE records SET key = key + 100000, body = substr(body, 2)")

    assert not temporary_files_during(store._db, change_much)
    with read_only(store.path) as db:
        for query in ("SELECT body FROM records ORDER BY body", f"VACUUM INTO '{tmp_path}/copy'"):
            assert not temporary_files_during(db, lambda query=query: db.execute(query).fetchall())


def test_the_copy_that_a_killed_restore_left_is_removed(tmp_path):
    left, backup = tmp_path / "state.db.a1b2c3d4.partial", tmp_path / "state.db.b.a1b2c3d4.partial"
    left.write_text(PRIVATE)
    backup.write_text("a backup that is being written")
    Store(tmp_path / "state.db").close()
    assert (left.exists(), backup.exists()) == (False, True)


def test_no_file_keeps_the_text_its_words_or_its_embedding(tmp_path, encoder):
    settings = 'documents.pass_on = "author"\nmachine = {share = 1, reviewers = ["model"]}'
    now, texts = time.time(), [f"{PRIVATE} {name}" for name in ("quixote", "rumpelstilzchen")]
    posts = [{"id": f"zebedee{n}", "text": t, "author": "zebedee"} for n, t in enumerate(texts)]
    with open_engine(configured(tmp_path, settings), encoder) as stored:
        feed(stored, lines(documents(100)), now)
        answer_all(stored, now)
        feed(stored, "".join(json.dumps(post) + "\n" for post in posts), now, first=100)
        answer_all(stored, now)
        stored.engine.request_audit("cards", now)
        settle(stored, now)
        holders = {each.kind for each in stored.store.records() if b"zebedee" in each.body}
        assert holders == {"document", "case", "question"}
        embeddings = [each.lower().encode() for each in embeddings_of(texts, encoder)]
        # The search index has the stem "zebede", and may share a word's first letters.
        traces = [b"ebede", b"uixot", b"umpelstilz", *embeddings]
        assert all(trace in every_byte(tmp_path) for trace in traces)

        forget(stored, [post["id"] for post in posts], [])
        wipe(stored)
        assert not [trace for trace in traces if trace in every_byte(tmp_path)]
        back_up(stored.store.path, tmp_path / "backup.db", replace=False)
        settle(stored, now)
        answer_all(stored, now)
    assert not [trace for trace in traces if trace in every_byte(tmp_path)]
