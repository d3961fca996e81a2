"""Other synthetic files of the same kinds."""

import bz2
import csv
import gzip
import hashlib
import io
import json
import lzma
import tarfile
import zipfile
from contextlib import closing

import pytest
from xopen import xopen

from scalstream.config.daemon import Documents
from scalstream.offline.file_review.plan import STATE_NAME, Plan, prepare
from scalstream.offline.local_review.store import ReviewStore
from scalstream.transport.decoding.times import TimeReader
from scalstream.transport.files.documents import DocumentFile, Reading
from scalstream.transport.files.labels import read_labels, write_labels
from scalstream.transport.files.streams import FileSource
from tests.inputs.test_every_command import READERS, in_run
from tests.tables.test_tables import workbook

AB = ["a b", "c"]
ONE, TWO = '{"text": "a b"}', '{"text": "c"}'
LINES = f"{ONE}\n{TWO}\n"


def zipped(**members):
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return saved.getvalue()


def tarred():
    with tarfile.open(fileobj=(saved := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("posts.jsonl"))
    return saved.getvalue()


def save(folder, name, content):
    content = json.dumps(content) if isinstance(content, dict | list) else content
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def tsv(rows):
    return "".join("\t".join(row) + "\n" for row in rows)


def paragraph(*pieces):
    return {"type": "paragraph", "content": [{"type": "text", "text": text} for text in pieces]}


SHAPES = {
    "printed.json": ('{\n "text": "a b",\n "x": {\n}\n}\n{\n "text": "c"\n}\n', {}, AB),
    "by-hand.json": (f'{{"meta": {{"n": 2}},\n"posts": [\n{ONE}\n,\n{TWO}\n]}}', {}, AB),
    "end-to-end": (ONE + TWO, {}, AB),
    "commas.jsonl": (f"{ONE},\n{TWO},\n", {}, AB),
    "raw-break.jsonl": (f'{TWO}\n{{"text": "a\n\nb"}}\n{TWO}\n', {}, ["c", "a\n\nb", "c"]),
    "strings.json": (AB, {}, AB),
    "hole.jsonl": (f"{ONE}\n{chr(0) * 300_000}{TWO}\n\0\0\0", {}, AB),
    "hole.csv": (f"{chr(0) * 300_000}text\na b\nc\n", {}, AB),
    "short-hole.log": (f"\0\0{LINES}", {}, AB),
    "search.json": (
        {"took": 1, "hits": {"hits": [{"_source": {"text": text}} for text in AB]}},
        {"text": ["_source.text"]},
        AB,
    ),
    "chats.json": (
        {"chats": [{"messages": [{"text": text}]} for text in AB]}, {"each": "chats.messages"}, AB
    ),
    "outer.json": (
        {"title": "t", "posts": AB}, {"each": "posts", "text": ["$.title"]}, ["t", "t"]
    ),
    "last-page.jsonl": (
        f'{{"data": [{ONE}, null, {TWO}]}}\n{{"data": []}}\n{{"meta": 1}}', {"each": "data"}, AB
    ),
    "envelope.json": (
        [{"Message": json.dumps({"post": json.dumps({"text": text})})} for text in AB],
        {"text": ["Message.post.text"]},
        AB,
    ),
    "list-in-a-string.json": ({"body": f"[{ONE}, {TWO}]"}, {"each": "body"}, AB),
    "in-a-cell.csv": ('n,raw\n1,"{""text"": ""c""}"\n', {"text": ["raw.text"]}, ["c"]),
    "blank-choice.json": (
        [{"long": "", "text": "a b"}, {"long": "c", "text": "…"}], {"text": ["long|text"]}, AB
    ),
    "paragraphs.json": (
        [{"text": {"type": "doc", "content": [paragraph("ca", "rds"), paragraph("cvv")]}}],
        {},
        ["cards\ncvv"],
    ),
    "wrapped-words.json": (
        [
            {"text": [{"type": kind, "text": {"content": words}} for words in ("ca", "rds")]}
            for kind in ("text", "section")
        ],
        {},
        ["cards", "ca\nrds"],
    ),
    "body.jsonl": ('{"body": "a b", "user": {"description": "x"}}\n{"body": "c"}', {}, AB),
    "export.json": ({"topic": "t", "messages": [{"content": text} for text in AB]}, {}, AB),
    "pages.json": (f"[[{ONE}], [{TWO}]]", {}, AB),
    "keyed.json": (
        {"posts": {"k1": {"text": "a b"}, "k2": {"text": "c"}}}, {"each": "posts.*"}, AB
    ),
    "chat.json": (
        [{"text": [{"role": "user", "content": text} for text in AB]}], {}, ["a b\nc"]
    ),
    "one-page.json": (
        {"body": {"content": [paragraph("ca", "rds"), paragraph("cvv")]}}, {}, ["cards\ncvv"]
    ),
    "unions.jsonl": ('{"text": {"string": "c"}}\n{"text": NaN}', {}, ["c"]),
    "holes.csv": (f"text,id\na b,1\n{chr(0) * 50}c,2\n{chr(0) * 50}", {}, AB),
    "ragged.tsv": ('id\ttext\tn\n1\t"a\t0\n2\tb\n3\tc"\t1\n', {}, ['"a', "b", 'c"']),
    "one-column.tsv": ('text\n"open, b\nc\n', {}, ['"open, b', "c"]),
    "pieces.json": (
        [{"text": {"ops": [{"insert": "a"}, {"insert": {"image": "x"}}, {"insert": "b"}]}}],
        {},
        ["a b"],
    ),
    "page.json": (
        [{"text": "<style>p{}</style><ul><li>a&nbsp;<b>b</b><li>1 < 2<!-- x --></ul>"}],
        {"html": True},
        ["a b\n1 < 2"],
    ),
    "mac.zip": (zipped(**{"d/": "", "d/p.csv": "Body\na b\nc\n", "__MACOSX/d/._p": "x"}), {}, AB),
    "twice.zip": (zipped(**{"p.jsonl.gz": gzip.compress(LINES.encode())}), {}, AB),
    "book.xlsx": (workbook(posts=[["Export"], ["ID", "Message"], [1, "a b"], [2, "c"]]), {}, AB),
    "middle.tsv": (
        tsv([["a", "text", "b"], ["x", '"open', "y"], ["x", 'shut"', "y"], ["x", '"both"', "y"]]),
        {},
        ['"open', 'shut"', '"both"'],
    ),
    "never-closed.tsv": (tsv([["text", "id"], ['"open', "1"], ["c", "2"]]), {}, ['"open', "c"]),
    "all-quoted.tsv": ('"id"\t"text"\n1\t"a\n2\tb"\n', {}, ["a\n2\tb"]),
    "quoted.tsv": ('id\ttext\n1\t"a\nb\tc"\n2\t"d ""e"""\n', {}, ["a\nb\tc", 'd "e"']),
}  # fmt: skip


@pytest.mark.parametrize("name", SHAPES)
def test_each_shape_gives_its_texts_in_every_command(tmp_path, name):
    content, paths, texts = SHAPES[name]
    path = save(tmp_path, name, content)
    assert {read.__name__: read(path, paths) for read in READERS} == {
        read.__name__: texts for read in READERS
    }


REFUSED = {
    "a.parquet": (b"PAR1\x15\x04", "is Parquet; scalstream reads JSON Lines"),
    "a.xml": ("<?xml version='1.0'?>\n<posts/>", "is XML or HTML; scalstream reads"),
    "a.tar.gz": (tarred(), "is a tar archive"),
    "a.js": ('window.posts = [\n {"text": "a"}\n]', "is JavaScript"),
    "a.bin": (bytes(range(1, 200)), "is not text"),
    "two.zip": (zipped(a="", b=""), r"holds 2 files \('a', 'b'\)"),
    "cut.zip": (zipped(a=LINES)[:-30], "damaged"),
    "flipped.gz": (gzip.compress(LINES.encode())[:12] + bytes(range(40)), "damaged"),
    "plain.gz": (b"\x1f\x8b" + LINES.encode(), "damaged"),
    "cut.bz2": (bz2.compress(LINES.encode())[:-8], "damaged"),
    "cut.xz": (lzma.compress(LINES.encode())[:-8], "damaged"),
}


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize("name", REFUSED)
def test_other_formats_and_damage_are_named(tmp_path, name, read):
    content, cause = REFUSED[name]
    with pytest.raises(ValueError, match=f"{name} .*{cause}"):
        read(save(tmp_path, name, content), {})


@pytest.mark.parametrize("read", READERS)
def test_zstd_is_read_unless_it_is_cut(tmp_path, read):
    with xopen(path := tmp_path / "a.jsonl.zst", "wt", threads=0) as file:
        file.write(LINES * 50)
    assert read(path, {}) == AB * 50
    with pytest.raises(ValueError, match="damaged or cut short"):
        read(save(tmp_path, path.name, path.read_bytes()[:-5]), {})


def test_a_broken_line_takes_no_other_with_it(tmp_path):
    for cut in range(1, len(broken := '{"a": {"b": [1, "{"]}, "text": "x"}')):
        assert in_run(save(tmp_path, "f", f"{broken[:cut]}\n{LINES}"), {})[-2:] == AB
        assert in_run(save(tmp_path, "f", f"{broken[cut:]}\n{LINES}"), {})[-2:] == AB


def test_json_saved_by_column_is_pointed_out(tmp_path):
    with DocumentFile(save(tmp_path, "a", [{"id": [1, 2], "text": AB}])) as file:
        assert "read as one text; see --each" in file.doubts()[0]


@pytest.mark.parametrize(
    ("content", "doubt"),
    [
        ('id,text\n1,"a\n2,b\n3,c"\n4,d\n', "line 2: a quoted cell runs on to line 4"),
        ('id,text\n1,"a\n2,b"\n3,c\n', "line 2: a quoted cell runs on to line 3"),
        ([{"text": '{"said": "a"}'}] * 2, "at 'text' are JSON"),
        ([{"text": "<p>a</p>"}] * 2, "see --html"),
    ],
)
def test_a_likely_misreading_is_pointed_out(tmp_path, content, doubt):
    with DocumentFile(save(tmp_path, "a", content)) as file:
        assert len(list(file.read())) == 2
    assert doubt in file.warnings()[0]


def test_run_reads_text_that_comes_after_the_records_it_guessed_from(tmp_path):
    assert in_run(save(tmp_path, "f", '{"message": "up"}\n' * 1000 + LINES), {})[-2:] == AB


def test_a_long_export_comes_in_short_batches_and_resumes(tmp_path):
    posts = [{"id": n, "text": f"{n} {'word ' * 200}"} for n in range(1000)]
    path = save(tmp_path, "a.json", json.dumps({"posts": posts}, indent=1))
    assert in_run(path, {}) == [post["text"] for post in posts]
    options = Reading(Documents(each="posts")).options()
    source = FileSource(path, options, follow=lambda: False, required=True)
    first, *rest = (batch for batch in source.read(None) if batch.records)
    assert len(rest) > 3
    again = [record.value for batch in source.read(first.cursor) for record in batch.records]
    assert again == [record.value for batch in rest for record in batch.records]


def test_a_growing_table_gives_each_whole_row_once(tmp_path):
    path = save(tmp_path, "a.csv", 'text\na\n"b\n')
    source = FileSource(path, Reading().options(), follow=lambda: True, required=True)
    with closing(source.read(None)) as batches:
        texts = []
        for more in ('c"\nd', "e\n", ""):
            while (batch := next(batches)).lag is None:
                assert not batch.records
            texts += [json.loads(record.value)["text"] for record in batch.records]
            with path.open("a") as file:
                file.write(more)
    assert texts == ["a", "b\nc", "de"]


@pytest.mark.parametrize(
    "written",
    [
        *(1700000000, 1.7e12, "1.7E+15", 1700000000 * 10**9, "20231114221320", 45244.92592592593),
        *("20231114221320000", "14 11 2023 22:13:20"),
        *("45244,92592592593", "2023-11-14 22:13:20 UTC", "2023/11/14 22:13:20"),
        *("14.11.2023 22:13:20", "11/14/23 10:13:20 PM", "Tue, 14 Nov 2023 17:13:20 EST"),
        *("November 14th, 2023 at 10:13:20 pm", "Tue Nov 14 22:13:20 +0000 2023"),
        *("Tue Nov 14 2023 23:13:20 GMT+0100 (Central European Time)", {"$date": 1700000000000}),
    ],
    ids=str,
)
def test_spellings_of_one_time(written):
    assert TimeReader()(written).timestamp() == 1700000000


@pytest.mark.parametrize(
    ("written", "order", "problem"),
    [
        ("01/02/2024", None, "ambiguous; give --dates"),
        ("1.2.24 10:00", None, "ambiguous"),
        ("02/13/2024", "day-first", "not day-first"),
        ("Nov 2023", None, "lacks the day"),
        ("01 02 2024", None, "ambiguous"),
        ("2.02311E+13", None, "should be a time"),
        ("10:30", None, "lacks the day"),
        ("14 Nov 2023 10:00 IST", None, "zone is not clear"),
        (2023, None, "should be a time"),
        ("9" * 400, None, "should be a time"),
    ],
    ids=range(10),
)
def test_an_unclear_time_is_not_guessed(written, order, problem):
    with pytest.raises(ValueError, match=problem):
        TimeReader(order)(written)


def test_the_order_of_dates_can_be_given_and_a_corpus_may_count_from_its_start():
    assert [TimeReader(each)("01/02/2024").month for each in ("day-first", "month-first")] == [2, 1]
    read = TimeReader(relative=True)
    assert [read(each).timestamp() for each in (0, 45244, 20231114)] == [0, 45244, 20231114]


@pytest.mark.parametrize(
    ("yes", "no"),
    [
        *((True, False), (1.0, 0.0), ("1,0", "0,0"), ("Y", "N"), ("accept", "reject")),
        *((["Relevant"], ["Irrelevant"]), ("['relevant']", "['non-relevant']")),
        *(("1.00e+00", "0E+00"), ("[1]", "[0]"), ("{relevant}", '{"not relevant"}')),
        ('{"choices": ["Relevant"]}', '{"choices": ["Not Relevant"]}'),
    ],
    ids=str,
)
@pytest.mark.parametrize("name", ["a.json", "a.csv"])
def test_spellings_of_verdicts(tmp_path, name, yes, no):
    rows = [{"text": "a", "Label": yes}, {"text": "b", "Label": no}, {"text": "c", "Label": None}]
    csv.writer(table := io.StringIO()).writerows([rows[0], *(row.values() for row in rows)])
    found = read_labels(save(tmp_path, name, rows if "json" in name else table.getvalue()), "w")
    assert ([row.verdict for row in found.rows], found.unjudged) == (
        ["relevant", "not_relevant"],
        1,
    )


def test_own_classes_are_named_and_disagreement_is_not_settled(tmp_path):
    classes = [["Spam", "ad"], ["ham"], []]
    path = save(tmp_path, "a.json", [{"text": "a", "label": own} for own in classes])
    with pytest.raises(ValueError, match=r"record 1: .* not 'Spam'; .*--relevant"):
        read_labels(path, "w")
    with pytest.raises(ValueError, match="no class 'spma', only 'Spam', 'ad', 'ham'"):
        read_labels(path, "w", relevant=["spma"])
    rows = read_labels(path, "w", relevant=["spam"]).rows
    assert [row.verdict for row in rows] == ["relevant", "not_relevant"]
    path = save(tmp_path, "b.json", [{"text": "a", "label": own} for own in ([1, 1], [1, 0])])
    assert read_labels(path, "w").disputed == ["record 2"]


@pytest.mark.parametrize("cell", ["ad#spam", "spam, ad", "ad;spam", "ad|spam", "{ad,spam}"])
def test_one_of_several_classes_in_a_cell_counts(tmp_path, cell):
    path = save(tmp_path, "a.csv", f'text,label\na,"{cell}"\nb,not spam\nc,\\N\n')
    found = read_labels(path, "w", relevant=["spam"])
    assert [row.verdict for row in found.rows] == ["relevant", "not_relevant"]
    assert "read from 'label'" in found.warnings[0]


def test_an_export_of_no_labels_reads_back(tmp_path):
    write_labels(tmp_path / "a.csv", [])
    assert read_labels(tmp_path / "a.csv", None).rows == []


def test_a_review_begun_on_a_list_as_json_resumes_on_it(tmp_path):
    path = save(tmp_path, "a.json", [{"text": ["a", "b"]}])
    digest = hashlib.sha256(b'["a", "b"]\n').hexdigest()
    with ReviewStore(tmp_path / STATE_NAME) as store:
        store.set_entry("plan", Plan(query="q", digest=digest).model_dump_json())
    assert prepare(path, tmp_path, {})[1].texts == ['["a", "b"]']
