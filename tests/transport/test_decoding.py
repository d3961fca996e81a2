import base64
import gzip
import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scalstream.config.daemon import MOST_GUIDANCE_CHARACTERS, Documents
from scalstream.messages import LabelRequest
from scalstream.store.rows import Cursor
from scalstream.transport.decoding import records as decoding
from scalstream.transport.decoding.documents import MOST_DOCUMENT_BYTES
from scalstream.transport.decoding.parsing import UnusableRecordError
from scalstream.transport.ports import Received

CURSOR = Cursor(source="posts")


def record(value):
    return Received(value, len(value or b""), 0.0, offset=5, partition=2, key=b"key")


def decode(value, **layout):
    arrivals, refusals = decoding.document_decoder(CURSOR, Documents(**layout))([record(value)])
    for _, error in refusals:
        raise error
    return arrivals[0].document


@pytest.mark.parametrize(
    ("value", "name", "text"),
    [
        (b'{"text": "a"}', "posts:2:5", "a"),
        (b'\xef\xbb\xbf{"id": 9007199254740993, "text": 12}', "9007199254740993", "12"),
        (b'{"id": 0, "text": ["a", null, "b"]}', "0", "a\nb"),
        (rb'{"id": "x", "text": "cut \ud83d \ud83d\ude00 \u0000"}', "x", "cut \ufffd 😀 \0"),
        (b'{"id": {"$oid": "5f"}, "text": "raw\ttab"}', "5f", "raw\ttab"),
        (rb'"{\"id\": 1, \"text\": \"in a string\"}"', "1", "in a string"),
        (b'\0\0\0\0\x07{"id": -1, "text": "JSON Schema"}', "-1", "JSON Schema"),
    ],
)
def test_odd_but_clear_records_are_documents(value, name, text):
    assert decode(value)[:2] == (name, text)


def test_the_users_own_layout():
    body = b'{"p": {"id": 1, "title": "t", "parts": [{"b": "x"}, {"b": "y"}]}, "n": [NaN]}'
    found = decode(body, id="p.id", text=["p.title", "gone", "p.parts.b"], pass_on=["n", "gone"])
    assert (found.id, found.text, found.fields) == ("1", "t\nx\ny", {"n": [None]})
    assert decode("é {".encode(), format="text", id_from_key=True)[:2] == ("key", "é {")


@pytest.mark.parametrize(
    ("reason", "value"),
    {
        "tombstone": None,
        "empty": b"",
        "not_utf8": b'{"text": "SECRET \xff"}',
        "not_json": b"SECRET",
        "not_an_object": b'["SECRET"]',
        "no_text": b'{"text": null, "body": "SECRET"}',
        "empty_text": b'{"text": " ", "body": "SECRET"}',
        "wrong_type": b'{"text": {"SECRET": 1}}',
        "binary_framing": b"\0\0\0\0\x07SECRET",
        "too_deep": b"[" * 100_000,
        "too_large": json.dumps({"text": "SECRET" * 200_000}).encode(),
    }.items(),
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_record_is_a_dead_letter_that_fits_kafka(reason, value):
    with pytest.raises(UnusableRecordError) as raised:
        decode(value)
    assert raised.value.reason == reason
    assert "SECRET" not in str(raised.value)
    letter = decoding.dead_letter("document", record(value), CURSOR, reason, "", 0)
    assert len(letter.model_dump_json()) < 1_000_000
    assert letter.truncated == (reason == "too_large")
    assert base64.b64decode(letter.value_base64 or "") == (value or b"")[:700_000]


@pytest.mark.parametrize(
    ("value", "named"),
    [
        (b"\0\0\0\0\x07\0\n\x01a", "Avro or Protobuf"),
        (b"\x03\0" + bytes(16) + b"\x02a", "Avro or Protobuf"),
        (b"Obj\x01\x04", "Avro or Protobuf"),
        ('{"text": "a"}'.encode("utf-16"), "UTF-16"),
        (gzip.compress(b'{"text": "a"}', mtime=0), "gzip"),
    ],
)
def test_another_format_is_named(value, named):
    with pytest.raises(UnusableRecordError, match=named):
        decode(value)


def test_the_largest_document_fits_kafka_with_the_longest_guidance():
    found = decode(b"\x01" * (MOST_DOCUMENT_BYTES // 6 - 5), format="text")
    now, guidance = datetime.now(UTC), "\x01" * MOST_GUIDANCE_CHARACTERS
    envelope = {"id": "0" * 64, "time": now, "watch": "😀" * 200, "watch_revision": 1}
    request = LabelRequest(
        **envelope, document_id=found.id, text=found.text, expires_at=now, guidance=guidance
    )
    assert 1_000_000 < len(request.model_dump_json().encode()) < 2**20 - 1000


def test_a_labels_time_is_read_as_in_a_file():
    label = b'{"request_id": "r", "verdict": "skip", "judged_at": 20231114}'
    assert decoding.decode_label(record(label)).judged_at == datetime(2023, 11, 14, tzinfo=UTC)


def test_a_wrong_label_names_its_field():
    with pytest.raises(UnusableRecordError, match="verdict: should be 'relevant'"):
        decoding.decode_label(record(b'{"request_id": "r", "verdict": "maybe"}'))


names = st.sampled_from(["id", "text", "a", "0"])
values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.text(st.characters(exclude_categories=())),
    lambda inner: st.lists(inner) | st.dictionaries(names, inner),
)


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(names, values))
def test_any_json_is_publishable_or_a_dead_letter(body):
    try:
        found = decode(json.dumps(body).encode(), text=["text", "a.0.text"], pass_on=["a"])
    except UnusableRecordError:
        return
    assert json.dumps(found, ensure_ascii=False, allow_nan=False).encode()
