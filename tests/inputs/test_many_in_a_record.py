"""Many documents in one record: each has a key of its own, and counts once."""

import json

import numpy as np

from scalstream.config.daemon import Documents
from scalstream.config.loading import load_config
from scalstream.daemon.intake import DocumentSorter, RecordIntake, replay_dead_letters
from scalstream.daemon.maintenance.forgetting import forget
from scalstream.daemon.stored_engine import open_engine
from scalstream.engine.screening.arrivals import Arrivals
from scalstream.engine.screening.screen import _keys_of
from scalstream.sampling.keys import Secret
from scalstream.store.rows import Count, Cursor
from scalstream.transport.decoding.records import document_decoder
from tests.daemon.test_on_files import write_config
from tests.faults.test_dead_letters import batch


def page(*items):
    return json.dumps({"data": items, "meta": {"room": "r"}}).encode()


def test_each_has_its_own_key_and_name_which_redelivery_keeps():
    records = batch([page(*[{"text": "same"}] * 100)] * 20).records
    decode = document_decoder(Cursor(source="posts"), Documents(each="data"))
    arrivals, secret = decode(records).arrivals, Secret(b"secret")
    keys = _keys_of(Arrivals.of(arrivals), secret)
    assert len(set(keys)) == len({arrival.document.id for arrival in arrivals}) == 2000
    assert np.histogram(keys[:100], 2, (0, 1))[0].min() > 35
    assert np.array_equal(_keys_of(Arrivals.of(decode(records[7:]).arrivals), secret), keys[700:])


def test_history_ends_between_records():
    cursor = Cursor(source="posts", history_until={0: 1})
    records = batch([page("a", "b"), page("c", "d")]).records
    sorter = DocumentSorter(Documents(each="data"), lambda _: {}, Secret(b""))
    history, live, *_ = sorter.sort(records, cursor)
    assert [[each.document.text for each in own] for own in (history, live)] == [
        ["a", "b"],
        ["c", "d"],
    ]


def test_a_dead_letter_holds_only_the_unused_and_a_replay_counts_none_twice(tmp_path):
    def opened(text):
        layout = f'documents = {{each = "data", text = "{text}", pass_on = "$.meta.room"}}'
        return open_engine(load_config(write_config(tmp_path, layout)))

    items = {"text": "used"}, {"body": "b"}, {"text": ""}, {"said": "c"}, {"id": "x", "no": "d"}
    with opened("text") as stored:
        RecordIntake(stored).add("documents", batch([page(*items), page("", "e")]), 0.0)
        assert stored.progress.counts[Count("empty", "documents")] == 1
        stored.commit()
        [(_, letter)] = stored.store.dead_letters(0)
        assert b'"used"' not in letter.value
        assert b'"room"' in letter.value
    for text, seen in (("text|body", 3), ("text|body", 3), ("text|body|said", 4)):
        with opened(text) as stored:
            replay_dead_letters(stored, 0, 1.0)
            stored.commit()
            assert stored.engine.status(1.0).documents_seen == seen
    with opened("text") as stored:
        assert forget(stored, ["x"], []).dead_letters == 1
