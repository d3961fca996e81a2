"""`make test-topics`: a real registry, and real Debezium on PostgreSQL. It needs `initdb`."""

import secrets
import signal
from contextlib import ExitStack

import pytest

from scalstream.transport.ports import UnavailableError
from scripts.local_debezium import debezium, postgres, postgres_programs
from scripts.local_registry import registry
from tests.split.site import Site, count_to, wait_for
from tests.topics.events import THREAT
from tests.topics.serialised import PLACE, Writer, as_read, received, receiver_at, record_of, values


@pytest.fixture(scope="module")
def apicurio(tmp_path_factory):
    with registry(tmp_path_factory.mktemp("registry")) as running:
        yield running


def test_avro_that_evolves_and_json_schema_on_apicurio(apicurio):
    url, _ = apicurio
    first, second = {"id": 1, "text": "a"}, {"id": 2, "text": "b", "lang": "de"}
    later = record_of(
        "Post", id="long", text=["null", "string"], lang={"type": "string", "default": "en"}
    )
    records = [Writer(url).avro(first), Writer(url).avro(second, later)]
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Post",
        "type": "object",
    }
    records.append(Writer(url, "json").json(first, schema))
    assert values(receiver_at(url), *records) == [first, second, first]


def test_references_on_apicurio(apicurio):
    writer, sent = Writer(apicurio[0], "placed"), {"text": "a", "place": {"city": "Łódź"}}
    place = writer.refer_to(PLACE, "AVRO", "forum.Place")
    record = writer.avro(sent, record_of("Placed", text="string", place="forum.Place"), [place])
    assert values(receiver_at(apicurio[0]), record) == [sent]


def test_protobuf_on_apicurio(apicurio):
    record = Writer(apicurio[0], "proto").protobuf("forum.Ping", text="a")
    assert values(receiver_at(apicurio[0]), record) == [{"text": "a"}]
    record = Writer(apicurio[0], "source").with_sources(id=7, author={"user_name": "b"})
    assert values(receiver_at(apicurio[0]), record) == [
        {"id": 7, "text": "", "author": {"user_name": "b"}}
    ]


def test_an_unknown_schema_is_told_from_a_wrong_address_and_a_hang(apicurio):
    url, process = apicurio
    unknown = as_read(b"\0\0\0\1\0abc")
    assert received(receiver_at(url), [unknown])[0].problem[0] == "unknown_schema"
    with pytest.raises(UnavailableError, match="HTTP 404"):
        received(receiver_at(url.replace("ccompat", "other")), [unknown])
    record, receiver = Writer(url).avro({"id": 1, "text": "a"}), receiver_at(url)
    process.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(UnavailableError, match="timed out"):
            values(receiver, record)
    finally:
        process.send_signal(signal.SIGCONT)
    assert values(receiver, record) == [{"id": 1, "text": "a"}]


@pytest.mark.parametrize("split", [False, True], ids=["run", "split"])
def test_debezium_on_postgresql(broker, prefix, tmp_path, split):
    assert postgres_programs(), "install PostgreSQL"
    top = 'documents = {changes = true, erase_deleted = true, text = "body"}\n'
    site = Site(
        broker,
        prefix,
        tmp_path,
        top,
        kafka__topics__documents=f"{prefix}.public.*",
        kafka__start="earliest",
    )

    def running(stack):
        view = stack.enter_context(site.daemon(coordinating=split))
        if split:
            stack.enter_context(site.screeners(2))
        return view

    with postgres() as (port, sql):
        for table in ("posts", "comments"):
            sql(f"CREATE TABLE {table} (id int PRIMARY KEY, body text, likes int DEFAULT 0)")
        sql("ALTER TABLE comments REPLICA IDENTITY FULL")
        # The second is long enough to be stored apart, and so to be left out of updates.
        sql(f"INSERT INTO posts VALUES (1, '{THREAT} quokka'), (2, '{secrets.token_hex(9000)}')")
        sql(f"INSERT INTO comments VALUES (1, '{THREAT} dingo')")
        with debezium(broker, tmp_path, prefix, port, sql):
            like = "UPDATE posts SET likes = likes + 1; UPDATE comments SET likes = likes + 1"
            with ExitStack() as stack:
                view = running(stack)
                for _ in range(5):
                    sql(like)
                wait_for(lambda: view.snapshot().changes == {"unchanged": 15}, 120)
                count_to(view, 3)
            sql(like)
            sql(f"UPDATE posts SET body = '{THREAT} wombat' WHERE id = 1")
            sql("DELETE FROM posts WHERE id = 1")
            with ExitStack() as stack:
                view = running(stack)
                wait_for(lambda: view.snapshot().changes == {"unchanged": 18, "deleted": 2}, 120)
                count_to(view, 4)

                def holds(word):
                    files = tmp_path.glob(f"{site.config().state.name}*")
                    return any(word in path.read_bytes() for path in files)

                wait_for(lambda: not holds(b"quokka") and not holds(b"wombat"))
                assert holds(b"dingo")
                assert view.snapshot().dead_letters["documents"] == {}
