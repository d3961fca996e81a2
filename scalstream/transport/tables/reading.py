"""Read a table from CSV, TSV, JSON Lines, JSON or xlsx, plain or compressed."""

import re
from collections.abc import Iterable
from pathlib import Path

import webencodings
from xopen import xopen

from scalstream.transport.tables.delimited import read_delimited
from scalstream.transport.tables.records import read_records
from scalstream.transport.tables.table import TEXT_NAMES, Table, plain_name
from scalstream.transport.tables.workbook import read_workbook

MOST_BYTES = 512 << 20
_ZIP, _OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_LOOKS_LIKE_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[{"\]])')


def read_table(
    path: Path,
    expected: Iterable[str] = TEXT_NAMES,
    *,
    encoding: str = "utf-8",
    sheet: str | None = None,
) -> Table:
    """Raises ValueError with one line that names the file, the place and the cause.

    Any of the `expected` column names helps to find the header, the separator and the sheet.
    A byte-order mark overrides `encoding`.
    """
    source, names, data = str(path), {plain_name(name) for name in expected}, _contents(path)
    if data.startswith(_ZIP):
        return read_workbook(source, data, names, sheet, MOST_BYTES)
    if data.startswith(_OLD_OFFICE):
        raise ValueError(f"{path} is an old or password-protected workbook; save it as plain xlsx")
    try:
        text, _ = webencodings.decode(data, encoding, errors="strict")
    except LookupError:
        raise ValueError(f"unknown encoding {encoding!r}; one example is windows-1252") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"{path}, line {line}: not {error.encoding.upper()} text; save it as UTF-8, "
            "or name its encoding, as in --encoding windows-1252"
        ) from None
    if "\0" in text[:4]:
        raise ValueError(f"{path} is not {encoding} text; if it is UTF-16, add --encoding utf-16le")
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    is_json = suffixes & {".json", ".jsonl", ".ndjson"} or _LOOKS_LIKE_JSON.match(text)
    return (read_records if is_json else read_delimited)(source, text, names)


def _contents(path: Path) -> bytes:
    with xopen(path, "rb", threads=0) as opened:
        try:
            data = opened.read(MOST_BYTES + 1)
        except Exception as error:  # each codec has exception classes of its own
            raise ValueError(f"{path} cannot be read to its end: {error}") from error
    if len(data) > MOST_BYTES:
        raise ValueError(f"{path} holds over {MOST_BYTES >> 20} MiB; split it, or take a sample")
    return data
