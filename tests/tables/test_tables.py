import csv
import gzip
import io
import json

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scalstream.offline.file_review.plan import Plan, TableDocuments
from scalstream.transport.tables import rows as table_rows
from scalstream.transport.tables.writing import guarded, unguarded, write_csv

HEADER = ["id", "text"]
ROWS = [["9007199254740993", 'café, "fresh"; cheap'], ["2", "two\nlines"], ["3", "a, b; c | d"]]
RECORDS = [{"id": int(id), "text": text} for id, text in ROWS]
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


def delimited(separator=",", rows=(HEADER, *ROWS)):
    written = io.StringIO()
    csv.writer(written, delimiter=separator).writerows(rows)
    return written.getvalue()


def workbook(**sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


def read(tmp_path, name, content, **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return TableDocuments.read(tmp_path / name, Plan(query="q", **options))


SAVED = {
    "plain.csv": delimited(),
    "bom.csv": delimited().encode("utf-8-sig"),
    "powershell.csv": ("#TYPE System.Object\r\n" + delimited()).encode("utf-16"),
    "semicolons.csv": "sep=;\n" + delimited(";"),
    "tabs.txt": delimited("\t"),
    "titled.csv": "Forum export,\nExported,today\n,\n" + delimited().rstrip(),
    "shouting.csv": delimited(rows=[[" ID", "Text ", ""], *ROWS]),
    "joined.csv": delimited(rows=[HEADER, ROWS[0], [], HEADER, *ROWS[1:]]),
    "parts.csv.gz": b"".join(gzip.compress(delimited(rows=[r]).encode()) for r in [HEADER, *ROWS]),
    "lines.jsonl": "\n" + JSON_LINES.replace("}\n", "}\r\n\r\n"),
    "lines.json": JSON_LINES.encode("utf-16"),
    "array.jsonl": json.dumps(RECORDS, indent=2),
    "wrapped.json": json.dumps({"count": 3, "data": RECORDS}),
    "no-suffix": JSON_LINES,
    "book.xlsx": workbook(
        notes=[["About this file"]],
        posts=[["Forum export"], [], [None, *HEADER], [None, *ROWS[0]], [None, 2, ROWS[1][1]],
               [None, 3.0, ROWS[2][1]]],
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, name):
    found = read(tmp_path, name, SAVED[name])
    assert found.table.rows == ROWS
    assert [*map(list, zip(found.ids, found.texts, strict=True))] == ROWS


REFUSED = {
    "empty.csv": ("\n\n", "is empty"),
    "excel.csv": (delimited().encode("cp1252"), "line 2: not UTF-8.*--encoding"),
    "no-bom.csv": ("id,text\n1,a\n".encode("utf-16-le"), "UTF-16"),
    "cut.csv": ('id,text\n1,fine\n2,"cut\nshort', "line 3: a quoted cell"),
    "unquoted.csv": ("id,text\n1,a\n2,b, c\n3,d\n", "line 3: 3 cells under a header of 2"),
    "twice.csv": ("text,text\na,b\n", "several columns are named 'text'"),
    "unnamed.csv": ("kind,said\npost,a\npost,b\n", "--text.*'kind', 'said'"),
    "two.csv": ("body,comment\na,b\n", "--text.*'body', 'comment'"),
    "headless.csv": ("first post\nsecond post\n", "--text.*'first post'"),
    "cut.jsonl": (JSON_LINES + '{"text": "cu', "line 4: not JSON"),
    "numbers.json": ("[1, 2]", "line 1: it is JSON, but not an object"),
    "deep.json": ("[" * 100_000, "nested too deeply"),
    "cut.csv.gz": (gzip.compress(delimited().encode())[:-9], "cannot be read to its end"),
    "cut.xlsx": (workbook(a=[HEADER])[:500], "damaged or cut short"),
    "sheets.xlsx": (workbook(a=[HEADER], b=[HEADER]), "'a', 'b'.*--sheet"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_an_ambiguous_or_broken_file_is_refused_with_its_cause(tmp_path, name):
    content, cause = REFUSED[name]
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        read(tmp_path, name, content)


def test_the_fixes_that_refusals_name_work(tmp_path):
    assert (
        read(tmp_path, "a.csv", delimited().encode("cp1252"), encoding="cp1252").table.rows == ROWS
    )
    assert (
        read(tmp_path, "a.xlsx", workbook(a=[HEADER], b=[HEADER, *ROWS]), sheet="b").table.rows
        == ROWS
    )


def test_quotes_in_plain_tsv_are_characters(tmp_path):
    table = read(tmp_path, "a.tsv", 'id\ttext\n1\t"Hello" he said\n2\t"open\n')
    assert table.texts == ['"Hello" he said', '"open']


def test_nested_and_odd_json_values_become_text(tmp_path):
    table = read(
        tmp_path, "a.jsonl", '{"post": {"body": "cut \\ud83d"}, "tags": ["é"]}\n{"n": null}'
    )
    assert table.paths == ("post.body",)
    assert table.table.rows == [["cut \ufffd", '["é"]', ""], ["", "", ""]]
    assert table.ids == ["line 1"]


def test_the_size_limit_holds_after_unpacking(tmp_path, monkeypatch):
    monkeypatch.setattr(table_rows, "MOST_FILE_BYTES", 1 << 20)
    with pytest.raises(ValueError, match="over 1 MiB"):
        read(tmp_path, "a.csv.gz", gzip.compress(b"text\n" * 300_000))


def test_no_written_cell_is_a_formula_and_all_read_back(tmp_path):
    texts = ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", " =1", "＝1", "'=1", 'a,"b"\n=c']
    write_csv(tmp_path / "a.csv", ["=score", "text"], [[-0.5, text] for text in texts])
    table = TableDocuments.read(tmp_path / "a.csv", Plan(query="q")).table
    scores, cells = zip(*table.rows, strict=True)
    assert table.columns == ["'=score", "text"]
    assert list(scores) == ["-0.5"] * len(texts)
    assert [cell[0] for cell in cells] == ["'"] * 8 + ["a"]
    assert [unguarded(cell) for cell in cells] == texts


@settings(derandomize=True, max_examples=300)
@given(st.text("'=-+ \t5a.", max_size=5))
def test_guarding_can_be_undone(text):
    assert unguarded(guarded(text)) == text


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "a.csv").write_text("old")
    with pytest.raises(ZeroDivisionError):
        write_csv(tmp_path / "a.csv", ["n"], ([1 / n] for n in (1, 0)))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.csv": "old"}
