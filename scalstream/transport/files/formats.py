"""Tells a file's format by its start and its name, and cuts it into records accordingly."""

import codecs
import re
from collections.abc import Collection
from json import detect_encoding
from pathlib import PurePath
from typing import NamedTuple

import webencodings

from scalstream.transport.decoding.splitting import Items, Lines, Objects, RawRecord
from scalstream.transport.files.opening import ZIP
from scalstream.transport.ports import MOST_RECORD_BYTES
from scalstream.transport.tables.grid import holds_any
from scalstream.transport.tables.rows import TableRows

SUPPORTED = (
    "scalstream reads JSON Lines, JSON, CSV, TSV and xlsx: plain, in a zip of one file,"
    " or compressed with gzip, bzip2, xz or zstd"
)
_UNSUPPORTED = {
    "Parquet": rb"PAR1[\0-\x1f]",
    "an Avro file": rb"Obj\x01",
    "ORC": rb"ORC[\0-\x1f]",
    "Arrow": rb"ARROW1\0",
    "an SQLite database": rb"SQLite format 3\0",
    "a PDF": rb"%PDF-",
    "an old or password-protected Office file": rb"\xd0\xcf\x11\xe0",
    "a tar archive": rb"(?s:.{257})ustar[\0 ]",
    "a 7z or RAR archive": rb"7z\xbc\xaf|Rar!\x1a",
    "compressed with LZ4 or Snappy": rb"\x04\x22\x4d\x18|\xff\x06\0\0sNaPpY",
    "compressed in a pipe, or twice": rb"\x1f\x8b|\x28\xb5\x2f\xfd|\xfd7zXZ|BZh\d1AY",
    "a picture": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a",
    "JavaScript, with an assignment before its JSON": rb"(var |const )?[\w.$]+ = [\[{]\s+[{\"]",
    "a pickle": rb"\x80[\x02-\x05]",
}
_MARKUP = re.compile(rb"\s*<(\?xml|!doctype|html|rss|feed)\b", re.IGNORECASE)
_BINARY = re.compile(rb"[^\n]*[\0-\x08]")
_MARKED = ("utf-8-sig", "utf-16", "utf-32")
"""What `detect_encoding` calls a byte-order mark."""
_ARRAY = re.compile(rb'(\s*\[)+\s*[{"\]]')
_JSON = re.compile(rb'\s*(\{\s*["}]|"\{\s*\\)')
_A_LINE_OF_JSON = re.compile(rb'^\{\s*"[^"]', re.MULTILINE)
_HEADER_CELL = re.compile(r'[^,;\t|"\r\n]+')
_MOST_OPENING = 4096


class FileOptions(NamedTuple):
    """What must be known to cut a file into records."""

    holds_json: bool = True
    """Otherwise each line is a text."""
    columns: Collection[str] = ()
    """Plain names that mark a table's header. Without any, no file is taken for a table."""
    encoding: str = "utf-8"
    """A byte-order mark overrules it."""
    sheet: str | None = None
    most_bytes: int = MOST_RECORD_BYTES
    """Of one record."""
    each: str | None = None
    """The path to the documents in a record."""


class Splitter:
    """Cuts a file into records, each UTF-8. Raises ValueError if it is unreadable."""

    def __init__(self, name: str, options: FileOptions, inner_name: str = "") -> None:
        self._name, self._options = name, options
        self._suffixes = {each.lower() for each in PurePath(inner_name or name).suffixes[-2:]}
        if (encoding := webencodings.lookup(options.encoding)) is None:
            raise ValueError(f"unknown encoding {options.encoding!r}; one example is windows-1252")
        self._encoding: str = encoding.codec_info.name
        self._decoder: codecs.IncrementalDecoder | None = None
        self._opening = b""
        self.cutter: Lines | Items | TableRows | None = None

    def feed(self, chunk: bytes) -> list[RawRecord]:
        if self.cutter:
            return self.cutter.feed(self._as_utf8(chunk))
        self._opening += chunk
        if self._opening.startswith(bytes(4)):
            self._opening = bytes(4) + self._opening.lstrip(b"\0")
        return self._begin(at_end=False)

    def finish(self) -> list[RawRecord]:
        """The file has ended."""
        found = [] if self.cutter else self._begin(at_end=True)
        return found + (self.cutter.finish() if self.cutter else [])

    def pause(self) -> list[RawRecord]:
        """The file has ended for now, and may grow."""
        return self.cutter.pause() if self.cutter else []

    def _begin(self, at_end: bool) -> list[RawRecord]:
        """A pipe may give a byte at a time, so wait until the opening says what follows."""
        opening, options = self._opening.removeprefix(bytes(4)), self._options
        if not at_end and len(opening) < len(ZIP) and b"\n" not in opening:
            return []
        if opening.startswith(ZIP) and options.columns:
            self.cutter = TableRows(self._name, options.columns, options.sheet, is_workbook=True)
            return self.cutter.feed(opening)
        for kind, signature in _UNSUPPORTED.items():
            if re.match(signature, opening):
                raise ValueError(f"{self._name} is {kind}; {SUPPORTED}")
        encoding = marked if (marked := detect_encoding(opening)) in _MARKED else self._encoding
        if not encoding.startswith("utf-8"):
            self._decoder = codecs.getincrementaldecoder(encoding)("replace")
        start = self._as_utf8(opening).removeprefix(codecs.BOM_UTF8).lstrip(b"\0")
        if detect_encoding(start).startswith(("utf-16", "utf-32")):
            raise ValueError(
                f"{self._name} seems to be UTF-16 without a byte-order mark; save it as UTF-8,"
                " or name its encoding, as in --encoding utf-16le"
            )
        self.cutter = self._cutter_for(start, is_enough=at_end or len(start) >= _MOST_OPENING)
        return self.cutter.feed(start) if self.cutter else []

    def _cutter_for(self, start: bytes, is_enough: bool) -> Lines | Items | TableRows | None:
        options = self._options
        if not options.holds_json:
            return Lines(options.most_bytes)
        if _ARRAY.match(start):
            return Items(self._name, options.most_bytes)
        if _JSON.match(start):
            return Objects(options.most_bytes)
        if not is_enough and b"\n" not in start.lstrip(b"[{ \t\r\n"):
            return None
        if _MARKUP.match(start):
            raise ValueError(f"{self._name} is XML or HTML; {SUPPORTED}")
        has_json = _A_LINE_OF_JSON.search(start)
        if _BINARY.match(start) and not has_json:
            raise ValueError(
                f"{self._name} is not text, but binary such as Avro or Protobuf; {SUPPORTED}"
            )
        if options.columns and not self._suffixes & {".json", ".jsonl", ".ndjson"}:
            cells = _HEADER_CELL.findall(start[:_MOST_OPENING].decode(errors="replace"))
            has_header = holds_any(cells, options.columns) and not has_json
            if has_header or self._suffixes & {".csv", ".tsv"}:
                return TableRows(self._name, options.columns)
        return Objects(options.most_bytes)

    def _as_utf8(self, chunk: bytes) -> bytes:
        return self._decoder.decode(chunk).encode() if self._decoder else chunk
