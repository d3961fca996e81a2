"""Change streams and several topics, from records to the state file."""

import json
import time
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from scalstream.cli import app
from scalstream.config.daemon import Config, Documents
from scalstream.config.topic_names import SEVERAL
from scalstream.daemon.intake import RecordIntake, WrongLayoutError, replay_dead_letters
from scalstream.daemon.maintenance.deletions import Deletions
from scalstream.daemon.stored_engine import open_engine
from scalstream.engine.screening.arrivals import Arrival
from scalstream.engine.screening.segments import covers
from scalstream.engine.watches.quota import ScreenerCap
from scalstream.store.rows import Count, Cursor
from scalstream.text.document import Document
from scalstream.transport.decoding.topics import decode_topics
from scalstream.transport.ports import Batch, Received
from tests.topics.events import THREAT, encoded, event, post

KEY = {"id": 7}
TOAST = "__debezium_unavailable_value"


def records_of(pairs, topic="posts", first=0):
    return [
        Received(value, len(value or b""), time.time(), offset, 0, key, topic)
        for offset, (key, value) in enumerate(([*map(encoded, p)] for p in pairs), first)
    ]


def decoded(values, key=KEY, **settings):
    layout = Documents(**{"changes": True, "text": "body"} | settings)
    return decode_topics(records_of((key, v) for v in values), Cursor(source="posts"), layout)


def documents(*arguments, **settings):
    arrivals, refusals, _ = decoded(*arguments, **settings)
    assert refusals == []
    return [arrival.document[:2] for arrival in arrivals]


def wrapped(value):
    return {"schema": {"type": "struct"}, "payload": value}


SHAPES = {
    "no before": lambda op, after, before: event(op, after),
    "full before": event,
    "with its schema": lambda *parts: wrapped(event(*parts)),
    "MongoDB": lambda op, after, before: event(op, json.dumps(after)),
    "unwrapped": lambda op, after, before: after | {"__deleted": "false"},
}


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_only_a_new_text_is_a_new_document(shape):
    rows = [post(7, likes=n) for n in range(6)] + [post(7, "edited"), post(7, "edited"), post(7)]
    values = [
        shape("u" if was else "c", row, was) for was, row in zip([None, *rows], rows, strict=False)
    ]
    assert documents(values) == [("7", THREAT), ("7", "edited"), ("7", THREAT)]
    assert decoded(values).rows.counts == {"unchanged": 6}


@pytest.mark.parametrize("path", ["body", "after.body", "payload.after.body"])
def test_paths_start_at_the_row_or_at_the_envelope(path):
    (arrival,) = decoded([wrapped(event("c", post(7)))], text=path, pass_on="source.table").arrivals
    assert arrival.document[:3] == ("7", THREAT, {"source.table": "posts"})


@pytest.mark.parametrize(
    ("key", "settings", "name"),
    [
        (wrapped({"post_id": 3}), {}, "3"),
        ({"site": "a", "n": 3}, {}, '{"n":3,"site":"a"}'),
        ({"id": '{"$oid": "5f"}'}, {}, "5f"),
        (b"Struct{id=3}", {}, "Struct{id=3}"),
        (None, {}, "7"),
        ({"author": 3}, {"id": "id"}, "7"),
    ],
)
def test_a_row_has_one_name_in_its_insert_and_its_delete(key, settings, name):
    values = [event("c", post(7)), event("d", before={"id": 7})]
    arrivals, _, rows = decoded(values, key, **settings)
    assert (arrivals[0].document.id, rows.deleted) == (name, ((name, "posts"),))


def test_an_unknown_row_is_judged_by_its_before():
    assert documents([event("u", post(7, likes=1), post(7))]) == []
    assert documents([event("u", post(7, likes=1))]) == [("7", THREAT)]


def test_a_text_that_postgresql_left_out_is_no_document():
    insert, update = event("c", post(7)), event("u", post(7, TOAST))
    assert documents([insert, update, event("u", post(7))]) == [("7", THREAT)]
    titled = event("u", post(7, TOAST) | {"title": "new"}, post(7) | {"title": "old"})
    assert documents([titled], text=["title", "body"]) == [("7", f"new\n{THREAT}")]


def test_a_text_of_several_columns_is_unchanged_when_one_is_left_out():
    def texts(path, *rows):
        values = [event("u", post(7, body) | {"title": title}) for title, body in rows]
        return [text for _, text in documents(values, text=path)]

    rows = ("a", "b"), ("a", TOAST), ("a", "b"), ("c", TOAST), ("c", "b"), ("c", "d")
    assert texts(["title", "body"], *rows) == ["a\nb", "c", "c\nd"]
    assert texts("body|title", *rows) == ["b", "d"]
    assert texts("title|body", *rows) == ["a", "c"]


def test_a_column_of_json_may_be_left_out_or_null():
    values = [event("u", post(7, body)) for body in ('{"said": "a"}', TOAST, None)]
    arrivals, refusals, rows = decoded(values, text="after.body.said")
    assert [arrival.document.text for arrival in arrivals] == ["a"]
    assert ([error.reason for _, error in refusals], rows.counts) == (
        ["empty_text"],
        {"unchanged": 1},
    )


def test_deletes_tombstones_and_null_texts_are_no_faults():
    gone = [event("d", before=post(7)), None, wrapped(None), post(7) | {"__deleted": "true"}]
    values = [event("c", post(7)), *gone, event("t"), event("c", post(7))]
    assert documents(values) == [("7", THREAT)] * 2
    nulled, misnamed = event("u", post(7, None), post(7)), event("c", {"id": 7, "other": None})
    reasons = [error.reason for _, error in decoded([nulled, misnamed, b"[1]"]).refusals]
    assert reasons == ["empty_text", "no_text", "not_an_object"]


def test_a_later_change_with_an_earlier_timestamp_is_still_later():
    records = records_of((KEY, event("u", post(7, text))) for text in "aab")
    layout = Documents(changes=True, text="body")
    found = decode_topics([records[1], records[2], records[0]], Cursor(source="posts"), layout)
    assert [each.offset for each in found.arrivals] == [0, 2]


class Installation:
    def __init__(self, folder, topics="posts", **layout):
        self.state, self.topics, self.offset = folder / "state.db", topics, 0
        self.layout = {"changes": True, "text": "body"} | layout

    @contextmanager
    def opened(self):
        config = Config(
            state=self.state,
            watches=[{"name": "cards", "query": "stolen card data for sale"}],
            kafka={"topics": {"documents": self.topics}},
            documents=self.layout,
        )
        with open_engine(config) as self.stored:
            self.intake = RecordIntake(self.stored)
            yield self.stored
            self.stored.commit(whole=True)

    def add(self, *pairs, topic="posts", others=()):
        records = records_of(pairs, topic, self.offset) + list(others)
        self.offset += len(pairs)
        cursor = Cursor(source=topic)
        if self.stored.config.reads_several_topics:
            cursor = Cursor(source="*", topics={name: Cursor(source=name) for name in self.topics})
        self.intake.add("documents", Batch(records, cursor, None), time.time())
        self.stored.commit()
        return self.stored.engine.status(time.time()).documents_seen

    def holds(self, text):
        return any(
            text.encode() in path.read_bytes() for path in self.state.parent.glob("state.db*")
        )


def write(number, text=THREAT, op="u"):
    return {"id": number}, event(op, post(number, text))


def test_rows_are_remembered_across_a_restart_up_to_a_bound(tmp_path):
    site = Installation(tmp_path, remember_rows=3)
    with site.opened():
        assert site.add(write(1), write(2), write(3)) == 3
    with site.opened() as stored:
        assert site.add(write(1), write(4)) == 4
        assert site.add(write(1), write(3), write(4)) == 4
        assert site.add(write(2)) == 5
        assert stored.store.counts()[Count("changes", "documents", "unchanged")] == 4
        with stored.store.transaction() as db:
            assert db.execute("SELECT count(*) FROM row_texts").fetchone() == (3,)


@pytest.mark.parametrize("erase", [False, True])
def test_a_delete_erases_every_version_only_by_the_setting(tmp_path, erase):
    site = Installation(tmp_path, ["posts", "comments"], erase_deleted=erase, stop_after_rejects=3)
    unusable = KEY, event("u", {"id": 7, "body": {"odd": "numbat"}})
    with site.opened() as stored:
        site.add(write(7, f"{THREAT} quokka"), write(7, f"{THREAT} wombat"), unusable)
        site.add(write(7, f"{THREAT} dingo"), topic="comments")
        site.add((KEY, event("d", before=post(7, "bilby"))), *[(KEY, None)] * 10)
        assert [row.reason for _, row in stored.store.dead_letters(0)] == ["wrong_type"]
    with site.opened() as stored:
        assert Deletions(stored).erase_if_due() == erase
        assert [site.holds(word) for word in ("quokka", "wombat", "numbat")] == [not erase] * 3
        assert (site.holds("dingo"), site.holds("bilby")) == (True, False)


def test_replayed_changes_count_once_under_their_topics_settings(tmp_path):
    site = Installation(tmp_path, ["posts", "chat"], text="wrong")
    with site.opened():
        assert site.add(write(7), write(7), write(7)) == 0
    site.layout["by_topic"] = {"po*": {"text": "body"}}
    with site.opened() as stored:
        assert replay_dead_letters(stored, 0, time.time()).used == 3
        assert site.add(write(7)) == 1


def test_a_busy_topic_does_not_hide_anothers_wrong_paths(tmp_path):
    site = Installation(tmp_path, ["posts", "chat"], stop_after_rejects=3)
    wrong = records_of([(None, {"message": "a"})] * 3, "chat")
    with site.opened(), pytest.raises(WrongLayoutError, match="documents in chat are unusable"):
        site.add(*map(write, range(9)), others=wrong)


def test_each_topic_has_its_own_paths_and_its_name_is_a_field():
    tables = {
        "chat.*": {"text": "message"},
        "chat.raw": {"format": "text"},
        "pages": {"each": "items", "text": "title"},
    }
    layout = Documents(text="body", pass_on=["_topic", "id"], by_topic=tables)
    sent = {"posts": {"body": "a", "id": 1}, "chat.eu": {"message": "b"}, "chat.raw": b"c"}
    sent["pages"] = {"items": [{"title": "d"}]}
    records = [r for topic, value in sent.items() for r in records_of([(None, value)], topic)]
    cursor = Cursor(source="*", topics={name: Cursor(source=name, epoch=2) for name in sent})
    arrivals = decode_topics(records, cursor, layout, ["_topic"]).arrivals
    assert {a.document.text: (a.document.id, a.source) for a in arrivals} == {
        "a": ("1", "posts#2"),
        "b": ("chat.eu:0:0", "chat.eu#2"),
        "c": ("chat.raw:0:0", "chat.raw#2"),
        "d": ("pages:0:0:0", "pages#2"),
    }
    for arrival in arrivals:
        topic = arrival.source.removesuffix("#2")
        assert arrival.document.fields["_topic"] == arrival.document.attributes["_topic"] == topic


@pytest.mark.parametrize(
    ("topics", "layout", "advice"),
    [
        ("^posts-(eu|us)$", {}, "not a regular expression"),
        ([], {}, "at least one"),
        (["posts", "scalstream.alerts"], {}, "second purpose"),
        ("posts", {"by_topic": {"a": {"txt": "b"}}}, r'by_topic."a": unknown .*did you mean text'),
        ("posts", {"by_topic": {"a": {"b": {"text": "c"}}}}, "in quotes"),
        ("posts", {"changes": False, "erase_deleted": True}, "needs changes"),
        ("posts", {"each": "items"}, "one row each"),
    ],
)
def test_wrong_settings_are_explained(tmp_path, topics, layout, advice):
    with pytest.raises(ValueError, match=advice), Installation(tmp_path, topics, **layout).opened():
        pass


def test_a_file_of_changes_is_previewed(tmp_path):
    values = [event("c", post(7)), event("u", post(7)), event("d", before=post(7))]
    (tmp_path / "changes.jsonl").write_bytes(b"\n".join(map(encoded, values)))
    (config := tmp_path / "c.toml").write_text(
        'documents = {changes = true, text = "body"}\nfiles.documents = "changes.jsonl"\n'
        'watches = [{name = "cards", query = "cards"}]'
    )
    shown = CliRunner().invoke(app, ["preview", "-c", str(config)]).stdout
    assert json.loads(shown) == {"id": "7", "text": THREAT}


def test_screeners_of_different_topics_share_one_cap():
    cap, topics, sent = ScreenerCap(watch=1, day=0, that_day=7, later_days=7), ["a", "b"], 0
    for topic in topics:
        arrivals = [Arrival(Document("", ""), 0, n, n % 2, f"{topic}#0") for n in range(20)]
        picks = [SimpleNamespace(arrival=arrival, score=0) for arrival in arrivals]
        sent += len(cap.spend(picks, {}, 4, 0, topics)[0])
    assert sent == 7


def test_a_watch_can_cover_one_topic_whatever_its_format():
    layout = Documents(by_topic={"chat": {"format": "text"}, "mail": {"each": "all"}})
    values = {"chat": b"hello", "forum": b'{"text": "hello"}', "mail": b'{"all": ["hello"]}'}
    records = [Received(v, len(v), 0, 0, 0, None, topic) for topic, v in values.items()]
    arrivals = decode_topics(records, Cursor(source=SEVERAL), layout, ["_topic"]).arrivals
    for topic in values:
        covered = [covers({"_topic": (topic,)}, arrival.document) for arrival in arrivals]
        assert covered == [each == topic for each in values]
