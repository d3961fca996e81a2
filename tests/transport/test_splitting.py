import json
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scalstream.transport.files.formats import FileOptions, Splitter
from scalstream.transport.ports import MOST_RECORD_BYTES

texts = st.text(st.sampled_from('a"\\[]{},\n é😀'), max_size=8)
records = st.lists(st.dictionaries(texts, texts | st.lists(texts, max_size=2), max_size=2))
LAYOUTS = {
    "lines": lambda given: "\n".join(json.dumps(each, ensure_ascii=False) for each in given),
    "windows": lambda given: "".join(f"\r\n{json.dumps(each)}\r\n" for each in given),
    "printed": lambda given: "\n".join(json.dumps(each, indent=1) for each in given),
    "array": json.dumps,
    "indented": lambda given: f"\n{json.dumps(given, indent=2, ensure_ascii=False)}\r\n",
    "two arrays": lambda given: json.dumps(given[:1]) + json.dumps(given[1:]),
}


def split(content, size):
    splitter, found = Splitter("f", FileOptions()), []
    for start in range(0, len(content), size):
        found += splitter.feed(content[start : start + size])
    return found + splitter.finish()


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(
    records,
    st.sampled_from(sorted(LAYOUTS)),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    st.sampled_from([1, 2, 3, 7, 1000]),
)
def test_any_layout_encoding_and_chunking_gives_the_same_records(given, layout, encoding, size):
    found = split(LAYOUTS[layout](given).encode(encoding), size)
    assert [json.loads(record) for record, _, _ in found] == given
    assert all(len(record) == length for record, length, _ in found)


@pytest.mark.parametrize("opening", [b'{"text": "', b'[{"text": "'])
def test_an_endless_record_takes_bounded_memory(opening):
    splitter, chunk = Splitter("f", FileOptions()), b"x" * (1 << 20)
    tracemalloc.start()
    try:
        for piece in (opening, *[chunk] * 100):
            splitter.feed(piece)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2 * MOST_RECORD_BYTES
    assert splitter.finish()[0][1] > 100 << 20
