"""Bytes from Confluent's serialisers, read through a stand-in for the registry."""

import decimal
import ssl
import sys

import pytest
import trustme
from confluent_kafka.schema_registry import (
    header_schema_id_serializer,
    record_subject_name_strategy,
)

from scalstream.config.daemon import Documents
from scalstream.store.rows import Cursor
from scalstream.transport.decoding.topics import decode_topics
from scalstream.transport.ports import UnavailableError
from tests.topics.serialised import (
    AUTHOR,
    PLACE,
    Writer,
    as_read,
    received,
    receiver_at,
    record_of,
    values,
)
from tests.transport.services import StandInRegistry, TokenEndpoint, basic

POST = {"id": 7, "text": "cards for sale"}


@pytest.fixture
def registry():
    with StandInRegistry() as running:
        yield running


@pytest.fixture
def writer(registry):
    return Writer(registry.url)


def decoded(receiver, *records):
    return decode_topics(received(receiver, records), Cursor(source="posts"), receiver.layout)


def test_avro_with_references_unions_and_logical_types(registry, writer):
    place = writer.refer_to(PLACE, "AVRO", "forum.Place")
    author = writer.refer_to(AUTHOR, "AVRO", "forum.Author", [place])
    schema = record_of(
        "Post",
        body="bytes",
        author=["null", "forum.Author"],
        editor="forum.Author",
        expires={"type": "long", "logicalType": "timestamp-millis"},
        price={"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2},
        digest={"type": "fixed", "name": "Digest", "size": 2},
        risk="double",
    )
    who = {"handle": "a", "home": {"city": "Łódź"}}
    same = {"author": who, "editor": who, "expires": 2**63 - 1}
    sent = {"body": "é".encode(), "price": decimal.Decimal("1.50"), "digest": b"\xff\0"}
    record = writer.avro(same | sent | {"risk": float("nan")}, schema, [author])
    read = {"body": "é", "price": "1.50", "digest": "/wA=", "risk": None}
    assert values(receiver_at(registry.url), record) == [same | read]


def test_each_version_is_read_by_its_own_schema_which_is_fetched_once(registry, writer):
    renamed = record_of("Post", id="long", body="string", lang={"type": "string", "default": "en"})
    records = [writer.avro(POST), writer.avro({"id": 8, "body": "new", "lang": "de"}, renamed)]
    registry.requests.clear()
    receiver = receiver_at(registry.url, {"text": "body|text", "pass_on": "lang"})
    documents = [each.document[:3] for each in decoded(receiver, *records * 50).arrivals]
    assert documents == [("7", "cards for sale", None), ("8", "new", {"lang": "de"})] * 50
    assert len(registry.requests) == 2


@pytest.mark.parametrize("skip", [True, False])
def test_protobuf_with_imports_and_nested_messages(registry, writer, skip):
    same = {"id": 2**62, "text": "卡", "author": {"user_name": "a"}, "scores": {"spam": 0.5}}
    unknown = {"type_url": "example.org/Unknown", "value": b"\xff"}
    post = writer.protobuf(
        "forum.Thread.Post",
        {"skip_known_types": skip},
        sent_at={"seconds": 60},
        extra=unknown,
        **same,
    )
    read = {"sent_at": "1970-01-01T00:01:00Z", "channel": "WEB", "tags": []}
    assert values(receiver_at(registry.url), post, writer.protobuf("forum.Ping", text="a")) == [
        same | read | {"extra": unknown | {"value": "/w=="}},
        {"text": "a"},
    ]


def test_protobuf_from_a_registry_that_gives_source_text(registry, writer):
    record = writer.with_sources(id=7, text="a", author={"user_name": "b"}, sent_at={"seconds": 60})
    read = {"id": 7, "text": "a", "author": {"user_name": "b"}, "sent_at": "1970-01-01T00:01:00Z"}
    assert values(receiver_at(registry.url), record) == [read]


def test_json_schema_frames_in_headers_other_subjects_and_plain_records(registry, writer):
    text = writer.refer_to({"type": "string"}, "JSON", "text.json")
    schema = {"title": "Post", "type": "object", "properties": {"text": {"$ref": "text.json"}}}
    in_header = {"schema_id_serializer": header_schema_id_serializer}
    records = [
        writer.json(POST, schema, [text]),
        writer.json(POST, schema, [text], **in_header),
        writer.avro(POST, **in_header),
        Writer(registry.url, "other").avro(
            POST, subject_name_strategy=record_subject_name_strategy
        ),
        as_read(b'{"id": 7, "text": "cards for sale"}'),
    ]
    assert records[2].headers
    assert values(receiver_at(registry.url), *records) == [POST] * 5
    assert values(receiver_at(registry.url), writer.protobuf("forum.Ping", in_header)) == [
        {"text": ""}
    ]


def test_keys_and_lone_strings(registry, writer):
    record = writer.avro("cards for sale", {"type": "string"})
    record.key = writer.avro("post-7", {"type": "string"}, field="key").value
    receiver = receiver_at(registry.url, {"format": "text", "id_from_key": True})
    assert decoded(receiver, record).arrivals[0].document[:2] == ("post-7", "cards for sale")
    number = as_read(b"text", key=(9).to_bytes(8))
    assert received(receiver, [number])[0].key == number.key


def test_what_the_registry_cannot_explain_is_a_dead_letter_with_its_bytes(registry, writer):
    good, ping = writer.avro(POST).value, writer.protobuf("forum.Ping", text="secret").value
    registry.schemas.append({"schemaType": "PROTOBUF", "schema": 'syntax = "proto3"; message {'})
    as_text = b"\0" + len(registry.schemas).to_bytes(4) + b"\0"
    bad = [b"\0\0\0\1\0abc", good[:-3], good + b"x", ping[:-2], ping[:5] + b"\2\x7e", as_text]
    arrivals, refusals, _ = decoded(receiver_at(registry.url), *map(as_read, [*bad, good]))
    assert len(arrivals) == 1
    assert [record.value for record, _ in refusals] == bad
    reasons = [error.reason for _, error in refusals]
    assert reasons == ["unknown_schema", *["schema_mismatch"] * 4, "unusable_schema"]
    assert "cannot be used: line 1:" in str(refusals[-1].error)


@pytest.mark.parametrize(
    "failure",
    [
        (0, b""),
        (503, {"error_code": 50001, "message": "store"}),
        (429, b""),
        (403, {"error_code": 40301, "message": "denied"}),
        (404, b"<html>nginx</html>"),
        (404, {"error_code": 404, "message": "HTTP 404 Not Found"}),
        (200, b"<html>Sign in</html>"),
        (200, {"status": "ok"}),
    ],
)
def test_a_registry_that_fails_refuses_no_record(registry, writer, failure):
    known, new = writer.avro(POST), writer.protobuf("forum.Ping", text="a")
    receiver = receiver_at(registry.url)
    values(receiver, known)
    registry.failure = failure
    assert values(receiver, known) == [POST]
    for attempt in (lambda: values(receiver, new), receiver.check):
        with pytest.raises(UnavailableError, match=f"schema registry at {registry.url}"):
            attempt()
    registry.failure = None
    receiver.check()
    assert values(receiver, new) == [{"text": "a"}]


def test_a_second_address_serves_while_the_first_is_down(registry, writer):
    with StandInRegistry() as down:
        down.failure = 0, b""
        assert values(receiver_at(f"{down.url}, {registry.url}"), writer.avro(POST)) == [POST]


def test_each_way_to_sign_in(registry, writer, tmp_path):
    record, token = writer.avro(POST), tmp_path / "token"
    token.write_text("from-a-file\n")
    with TokenEndpoint(lambda *_: "issued") as provider:
        pool = {"extensions": {"logicalCluster": "lsrc-1", "identityPoolId": "pool-1"}}
        ways = {
            basic("key", "pass:word"): {"username": "key", "password": "pass:word"},
            "Bearer from-a-file": {"token": {"file": token}},
            "Bearer issued": {"oauth": provider.settings | pool},
        }
        for registry.authorization, settings in ways.items():
            assert values(receiver_at(registry.url, **settings), record) == [POST]
    headers = registry.requests[-1][1]
    assert (headers["target-sr-cluster"], headers["Confluent-Identity-Pool-Id"]) == (
        "lsrc-1",
        "pool-1",
    )
    with pytest.raises(UnavailableError, match=r"401.*check the credentials") as raised:
        values(receiver_at(registry.url, username="key", password="hunter2"), record)
    assert "hunter2" not in str(raised.value)


def test_mutual_tls(registry, writer, tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.configure_trust(tls)
    tls.verify_mode = ssl.CERT_REQUIRED
    files = {"ca_file": tmp_path / "ca.pem", "cert_file": tmp_path / "client.pem"}
    authority.cert_pem.write_to_path(files["ca_file"])
    authority.issue_cert("client").private_key_and_cert_chain_pem.write_to_path(files["cert_file"])
    record = writer.avro(POST)
    with StandInRegistry(tls=tls) as secured:
        secured.schemas, secured.subjects = registry.schemas, registry.subjects
        assert values(receiver_at(secured.url, **files), record) == [POST]
        with pytest.raises(UnavailableError, match="CERTIFICATE_VERIFY_FAILED"):
            values(receiver_at(secured.url, cert_file=files["cert_file"]), record)
        with pytest.raises(ValueError, match="PEM"):
            receiver_at(secured.url, ca_file=tmp_path / "none.pem")


def test_a_missing_table_or_extra_is_named(registry, writer, monkeypatch):
    record = received(receiver_at(registry.url), [as_read(b"{}")])[0]
    record = record._replace(value=writer.avro(POST).value)
    (refusal,) = decode_topics([record], Cursor(source="posts"), Documents()).refusals
    assert "[kafka.registry]" in str(refusal.error)
    monkeypatch.setitem(sys.modules, "scalstream.transport.registry.schemas", None)
    with pytest.raises(ValueError, match=r"pip install 'scalstream\[registry\]'"):
        receiver_at(registry.url)
