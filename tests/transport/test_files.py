import gzip
import lzma
from contextlib import closing

import pytest

from scalstream.store.rows import Outgoing
from scalstream.transport.files.formats import FileOptions
from scalstream.transport.files.streams import FileSink, FileSource, StreamSource
from scalstream.transport.ports import MOST_RECORD_BYTES

A, B, C = b'{"text": "a"}', b'{"text": "b"}', b'{"text": "c"}'


def source(path, follow=False):
    return FileSource(path, FileOptions(), follow=lambda: follow, required=True)


def read(path, content, cursor=None):
    path.write_bytes(content)
    batches = list(source(path).read(cursor))
    return [(r.offset, r.value) for batch in batches for r in batch.records], batches[-1].cursor


@pytest.mark.parametrize(
    "content",
    [
        A + b"\n" + B,
        b"\xef\xbb\xbf" + A + b"\r\n\r\n  \r\n" + B + b"\r\n",
        gzip.compress(A + b"\n", mtime=0) + gzip.compress(B + b"\n", mtime=0),
        lzma.compress(A + b"\n" + B),
        (A + b"\r\n" + B + b"\r\n").decode().encode("utf-16"),
        b"[\n " + A + b",\n " + B + b"\n]\n",
    ],
    ids=["no last newline", "windows", "gzip members", "xz", "powershell", "array"],
)
def test_files_as_people_save_them(tmp_path, content):
    assert read(tmp_path / "f", content)[0] == [(0, A), (1, B)]


@pytest.mark.parametrize(
    ("cause", "content"),
    [
        ("UTF-16 without", A.decode().encode("utf-16-le")),
        ("end of its JSON array", b"[" + A + b"]\n" + B),
        ("cut short", gzip.compress(A, mtime=0)[:-6]),
    ],
    ids=["utf-16", "array", "cut"],
)
def test_other_files_are_refused_with_the_cause(tmp_path, cause, content):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path / "f", content)


def test_a_longer_file_resumes_and_a_changed_one_starts_again(tmp_path):
    path = tmp_path / "f"
    _, cursor = read(path, A + b"\n" + B)
    assert read(path, A + b"\n" + B, cursor) == ([], cursor)
    assert read(path, b"\n".join([A, B, C]), cursor)[0] == [(2, C)]
    for lines in ([C], [A, C, B]):
        records, later = read(path, b"\n".join(lines), cursor)
        assert (records, later.epoch) == (list(enumerate(lines)), 1)


def test_following_waits_for_whole_lines_and_survives_an_editor(tmp_path):
    path = tmp_path / "f"
    path.write_bytes(A + b"\n" + B[:5])
    with closing(source(path, follow=True).read(None)) as batches:

        def more():
            return [record.value for _ in range(5) for record in next(batches).records]

        assert more() == [A]
        with path.open("ab") as file:
            file.write(B[5:])
        assert more() == [B]
        (tmp_path / "new").write_bytes(b"\n".join([A, B, C, b""]))
        (tmp_path / "new").replace(path)
        assert more() == [C]


def test_an_endless_line_is_cut_and_the_next_is_read(tmp_path):
    records, _ = read(tmp_path / "f", b"x" * (MOST_RECORD_BYTES + 10) + b"\n" + A)
    assert [len(value) for _, value in records] == [MOST_RECORD_BYTES, len(A)]


def test_a_message_cut_by_a_crash_is_written_again_whole(tmp_path):
    (tmp_path / "label-requests.jsonl").write_bytes(A + b"\n" + B[:5])
    FileSink(tmp_path).send([Outgoing(1, "label_requests", "", B)])
    assert (tmp_path / "label-requests.jsonl").read_bytes().splitlines() == [A, B]


def test_a_stream_counts_as_new_each_time(tmp_path):
    (tmp_path / "piped").write_text("a\nb")
    source = StreamSource(tmp_path / "piped", FileOptions(holds_json=False))
    first = list(source.read(None))
    again = list(source.read(first[-1].cursor))
    assert [record.value for batch in again for record in batch.records] == [b"a", b"b"]
    assert again[-1].cursor.epoch == first[-1].cursor.epoch + 1
