import bz2
import gzip
import json
import lzma

import pytest

from scalstream.offline.simulation.corpus import (
    LabelledDocument,
    check_topics,
    read_corpus,
    read_topics,
)

LINE = b'{"id": "a", "text": "caf\xc3\xa9", "topics": ["x"], "other": 1}\n'
DOCUMENT = LabelledDocument("a", "café", None, frozenset({"x"}))


@pytest.fixture
def saved(tmp_path):
    def save(content, name="file.json"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [("", bytes), (".gz", gzip.compress), (".xz", lzma.compress), (".bz2", bz2.compress)],
)
def test_plain_and_compressed_files_read_alike(saved, suffix, compress):
    assert list(read_corpus(saved(compress(LINE * 2), f"corpus.jsonl{suffix}"))) == [DOCUMENT] * 2


def test_a_download_cut_short_is_an_error_rather_than_a_shorter_corpus(saved):
    with pytest.raises(ValueError, match="cannot be read to its end"):
        list(read_corpus(saved(lzma.compress(LINE * 1000)[:-20], "corpus.jsonl.xz")))


def test_files_saved_on_windows_and_joined(saved):
    part = b"\xef\xbb\xbf" + LINE.replace(b"\n", b"\r\n\r\n")
    assert list(read_corpus(saved(part + part.rstrip()))) == [DOCUMENT] * 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("as_array", [False, True])
def test_powershells_files_and_arrays_read_alike_past_the_first_chunk(saved, encoding, as_array):
    records = [json.loads(LINE)] * 3000
    text = json.dumps(records, indent=1) if as_array else LINE.decode() * len(records)
    assert list(read_corpus(saved(text.encode(encoding)))) == [DOCUMENT] * len(records)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"", "holds no documents"),
        (b"[]", "holds no documents"),
        (b'[{"text": "a"}, 2]', "record 2: it is JSON, but not an object"),
        (b'[{"text": "a"}, ', "cut short"),
        (LINE.decode().encode("utf-16le"), "UTF-16 without a byte-order mark"),
    ],
)
def test_a_file_that_is_no_corpus_is_named(saved, content, complaint):
    with pytest.raises(ValueError, match=rf"file\.json.*{complaint}"):
        list(read_corpus(saved(content)))


def test_only_the_text_is_needed_and_numbers_serve_as_names(saved):
    path = saved(b'\n{"text": "one"}\n{"id": 7, "text": "two", "topics": [79]}')
    assert list(read_corpus(path)) == [
        LabelledDocument("2", "one", None, frozenset()),
        LabelledDocument("7", "two", None, frozenset({"79"})),
    ]


@pytest.mark.parametrize(
    "stamp",
    [
        "2024-01-02T00:00:00Z",
        "2024-01-02T02:00:00+02:00",
        "2024-01-02 00:00:00",
        "2024-01-02",
        1704153600,
        1704153600000,
    ],
)
def test_spellings_of_one_moment(saved, stamp):
    [document] = read_corpus(saved(json.dumps({"text": "a", "timestamp": stamp}).encode()))
    assert document.time == 1704153600


def test_a_post_cut_in_the_middle_of_an_emoji_is_kept(saved):
    [document] = read_corpus(saved(b'{"text": "boom \\ud83d"}'))
    assert document.text == "boom \ufffd"


def test_a_line_separator_inside_a_text_ends_no_line(saved):
    [document] = read_corpus(saved('{"text": "a\u2028b\x85c"}'.encode()))
    assert document.text == "a\u2028b\x85c"


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        (b'{"text": "a", "topics": [{}]}', "topics: "),
        (b'{"text": "a", "timestamp": "01/02/2024"}', "timestamp is .* ambiguous; give --dates"),
        (b'{"text": "caf\xe9"}', "byte 13 is not UTF-8"),
        (b'{"text": "cut', "not JSON: it is cut short"),
        (b"[" * 100_000, "the JSON is nested too deeply"),
    ],
    ids=range(5),
)
def test_a_fault_names_its_file_and_line(saved, line, complaint):
    with pytest.raises(ValueError, match=rf"file\.json, line 2: {complaint}"):
        list(read_corpus(saved(LINE + line)))


def test_topics_become_watches(saved):
    topic = {"topic": 79, "query": "xss", "examples": ["<b>"], "guidance": "g", "relevant": 5}
    [watch] = read_topics(saved(b"\xef\xbb\xbf" + json.dumps([topic]).encode()))
    assert (watch.name, watch.query, watch.examples, watch.guidance) == ("79", "xss", ("<b>",), "g")


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"", "expected a list"),
        (b"[]", "expected a list"),
        (b'[{"topic": "a", "query": "q"}, {"topic": "b"}]', "topic 2: query"),
        (b'[{"topic": "a", "query": " "}]', "topic 1: query: must not be blank"),
        (b'[{"topic": "twice", "query": "q"}, {"topic": "twice", "query": "r"}]', "twice"),
    ],
)
def test_faulty_topics_are_named(saved, content, complaint):
    with pytest.raises(ValueError, match=rf"file\.json.*{complaint}"):
        read_topics(saved(content))


def test_spaces_around_a_topic_are_dropped_and_other_near_misses_are_named(saved):
    line = json.dumps({"text": "a", "topics": [" cards ", "Cards", "cards.", "ｃａｒｄｓ", "cars"]})
    documents = list(read_corpus(saved(line.encode())))
    watches = read_topics(saved(b'[{"topic": "cards ", "query": "q"}]'))
    assert watches[0].name in documents[0].topics
    warnings = check_topics("corpus", [documents[0].topics], watches)
    warned = [warning.split("'")[1] for warning in warnings]
    assert warned == ["Cards", "cards.", "ｃａｒｄｓ"]
