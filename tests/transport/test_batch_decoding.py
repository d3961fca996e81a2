import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scalstream.config.daemon import Documents
from scalstream.store.rows import Cursor
from scalstream.transport.decoding.batches import decode_batch
from scalstream.transport.decoding.records import document_decoder
from scalstream.transport.ports import Columns, Received

VALUES = st.sampled_from(["a", "b c", "", " ", 7, 0, 1.5, True, None, ["x"], {"$oid": "5f"}])
BODIES = st.dictionaries(st.sampled_from(["id", "text", "$unused"]), VALUES)
USUAL = st.fixed_dictionaries({"id": st.sampled_from(["a", 7]), "text": st.just("words")})
RECORDS = st.one_of(
    (USUAL | BODIES | st.lists(BODIES, max_size=2) | VALUES).map(lambda v: json.dumps(v).encode()),
    st.sampled_from(
        [None, b"", b"\xff", b'{"text": "a\tb"}', b'{"text": "%b"}' % (b"x" * 950_000)]
    ),
)


@pytest.mark.parametrize("layout", [Documents(), Documents(id="id|text"), Documents(text="id")])
@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.tuples(RECORDS, st.sampled_from([None, None, ("damaged", "why")])), max_size=6))
def test_a_batch_decodes_as_its_records_would_one_by_one(layout, given):
    records = [
        Received(value, len(value or b""), 1.0, offset, 2, problem=problem)
        for offset, (value, problem) in enumerate(given)
    ]
    cursor = Cursor(source="posts", epoch=1)
    arrivals, refusals = decode_batch(Columns.of(records), cursor, layout)
    singly, refused = document_decoder(cursor, layout)(records)
    assert list(arrivals) == singly
    assert [(r, e.reason) for r, e in refusals] == [(r, e.reason) for r, e in refused]
