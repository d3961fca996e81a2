"""Cuts a file's bytes into records, in bounded memory, however the file was saved."""

import codecs
import json
import re

from scalstream.transport.ports import MOST_RECORD_BYTES

RawRecord = tuple[bytes, int]
"""A record in UTF-8, cut at the limit on records, and its whole length."""

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_ARRAY_OF_OBJECTS = re.compile(rb"\s*\[\s*[{\]]")
_UNMARKED_UTF16 = re.compile(rb"([^\0]\0){2}|(\0[^\0]){2}")
_UNDECIDED = re.compile(rb"\s*\[?\s*")
_STRUCTURE = re.compile(rb'["{}\[\],]')
_REST_OF_STRING = re.compile(rb'(?:[^"\\]++|\\.)*+', re.DOTALL)


class Splitter:
    """Cuts a file into lines, or a JSON array's items. Raises ValueError if it is unreadable."""

    def __init__(self, name: str, holds_json: bool) -> None:
        self._name, self._holds_json = name, holds_json
        self._decoder: codecs.IncrementalDecoder | None = None
        self._opening = b""
        self._cutter: _Lines | None = None

    def feed(self, chunk: bytes) -> list[RawRecord]:
        if self._cutter:
            return self._cutter.feed(self._as_utf8(chunk))
        self._opening += chunk
        return self._begin(at_end=False)

    def finish(self) -> list[RawRecord]:
        """The file has ended."""
        found = [] if self._cutter else self._begin(at_end=True)
        return found + (self._cutter.finish() if self._cutter else [])

    def finish_if_whole(self) -> list[RawRecord]:
        """A growing file's last line may be half written, or only lack its newline."""
        if self._holds_json and self._cutter and self._cutter.holds_an_object():
            return self._cutter.finish()
        return []

    def _begin(self, at_end: bool) -> list[RawRecord]:
        """A pipe may give a byte at a time, so wait until the opening says what follows."""
        opening = self._opening
        marks = (codecs.BOM_UTF8, *(mark for mark, _ in _BYTE_ORDER_MARKS))
        if not at_end and any(mark.startswith(opening) for mark in marks):
            return []
        encoding = next((e for mark, e in _BYTE_ORDER_MARKS if opening.startswith(mark)), None)
        self._decoder = codecs.getincrementaldecoder(encoding)("replace") if encoding else None
        start = self._as_utf8(opening).removeprefix(codecs.BOM_UTF8)
        if self._holds_json and not at_end and len(start) < 4096 and _UNDECIDED.fullmatch(start):
            return []
        if _UNMARKED_UTF16.match(start):
            raise ValueError(
                f"{self._name} seems to be UTF-16 without a byte-order mark; save it as UTF-8"
            )
        is_array = self._holds_json and _ARRAY_OF_OBJECTS.match(start)
        self._cutter = _Items(self._name) if is_array else _Lines()
        return self._cutter.feed(start)

    def _as_utf8(self, chunk: bytes) -> bytes:
        return self._decoder.decode(chunk).encode() if self._decoder else chunk


class _Lines:
    """Cuts bytes into lines."""

    def __init__(self) -> None:
        self._partial = bytearray()
        self._size = 0

    def feed(self, chunk: bytes) -> list[RawRecord]:
        found = []
        *ended, rest = chunk.split(b"\n")
        for part in ended:
            self._extend(part)
            found += self.finish()
        self._extend(rest)
        return found

    def finish(self) -> list[RawRecord]:
        """End the current record."""
        record = bytes(self._partial).removesuffix(b"\r")
        size = self._size - (len(self._partial) - len(record))
        self._partial.clear()
        self._size = 0
        return [(record, size)] if record.strip() else []

    def holds_an_object(self) -> bool:
        try:
            return self._partial.rstrip().endswith(b"}") and json.loads(self._partial) is not None
        except (ValueError, RecursionError):
            return False

    def _extend(self, part: bytes) -> None:
        self._partial += part[: MOST_RECORD_BYTES - len(self._partial)]
        self._size += len(part)


class _Items(_Lines):
    """Cuts a JSON array into items, by following strings and brackets. It parses none."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name
        self._depth = 0
        self._in_string = False
        self._held_back = b""
        """A backslash whose escape goes on in the next chunk."""

    def feed(self, chunk: bytes) -> list[RawRecord]:
        chunk, self._held_back = self._held_back + chunk, b""
        found: list[RawRecord] = []
        start = at = 0
        while True:
            if self._in_string:
                rest = _REST_OF_STRING.match(chunk, at)
                assert rest
                at = rest.end()
                if chunk[at : at + 1] != b'"':
                    chunk, self._held_back = chunk[:at], chunk[at:]
                    break
                self._in_string, at = False, at + 1
            if not (match := _STRUCTURE.search(chunk, at)):
                break
            sign, at = match[0], match.end()
            if not self._depth:
                self._expect_nothing(chunk[start:at].removesuffix(b"["))
                self._depth, start = 1, at
            elif self._depth == 1 and sign in b",]":
                self._extend(chunk[start : at - 1])
                found += self.finish()
                self._depth, start = int(sign == b","), at
            else:
                self._in_string = sign == b'"'
                self._depth += (sign in b"{[") - (sign in b"}]")
        (self._extend if self._depth else self._expect_nothing)(chunk[start:])
        return found

    def finish(self) -> list[RawRecord]:
        # Without the layout around it, an item stays the same when others are added.
        return [
            (record.strip(), size - len(record) + len(record.strip()))
            for record, size in super().finish()
        ]

    def _expect_nothing(self, between_arrays: bytes) -> None:
        if between_arrays.strip():
            raise ValueError(
                f"{self._name} goes on after the end of its JSON array;"
                " a file that grows needs one object a line"
            )
