"""Cuts UTF-8 into records, in bounded memory: lines, JSON objects, or a JSON array's items."""

import codecs
import re

from scalstream.transport.decoding.parsing import is_json

RawRecord = tuple[bytes, int, int]
"""A record, cut at the limit on records; its whole length; and its line or its number."""

# Rotating a log that is still open leaves a hole, which reads as NULs. So may a crash.
_HOLE = re.compile(rb"\0{8,}")
_AROUND_A_RECORD = b" \t\r" + codecs.BOM_UTF8
_BEFORE_AN_OBJECT = re.compile(rb"\n(?=\{)")
_STRUCTURE = re.compile(rb'["{}\[\],]')
_REST_OF_STRING = re.compile(rb'(?:[^"\\]++|\\.)*+', re.DOTALL)


class _Pending:
    """A record that has begun."""

    def __init__(self, most_bytes: int) -> None:
        self.kept, self.size, self._most_bytes = bytearray(), 0, most_bytes

    def extend(self, part: bytes, size: int | None = None) -> None:
        self.kept += part[: self._most_bytes - len(self.kept)]
        self.size += len(part) if size is None else size

    def take(self, number: int, trim: bool = False) -> list[RawRecord]:
        kept = bytes(self.kept)
        record = kept.strip() if trim else kept.strip(b"\0").removesuffix(b"\r")
        size = self.size - len(kept) + len(record)
        self.kept.clear()
        self.size = 0
        return [(record, size, number)] if record.strip() else []


class Lines:
    """Cuts into lines, less the blank ones."""

    unit = "line"

    def __init__(self, most_bytes: int) -> None:
        self._line, self._number = _Pending(most_bytes), 1
        self._most_bytes = most_bytes

    def feed(self, chunk: bytes) -> list[RawRecord]:
        if b"\0" not in chunk:
            return self._cut(chunk)
        first, *others = _HOLE.split(chunk)
        found = self._cut(first)
        for part in others:
            found += self._line.take(self._number) + self._cut(part)
        return found

    def finish(self) -> list[RawRecord]:
        """The file has ended."""
        return self._line.take(self._number)

    def pause(self) -> list[RawRecord]:
        """The file has ended for now, and may grow."""
        return []

    def _cut(self, chunk: bytes) -> list[RawRecord]:
        *ended, rest = chunk.split(b"\n")
        found = []
        is_plain = b"\0" not in chunk and len(chunk) <= self._most_bytes
        for line in ended[:1] if is_plain else ended:
            self._line.extend(line)
            found += self._line.take(self._number)
            self._number += 1
        if is_plain and (whole := ended[1:]):
            if b"\r" in chunk:
                whole = [line.removesuffix(b"\r") for line in whole]
            numbered = enumerate(whole, self._number)
            found += [(line, len(line), at) for at, line in numbered if line and not line.isspace()]
            self._number += len(whole)
        self._line.extend(rest)
        return found


class Objects(Lines):
    """Cuts into lines, but keeps an object that is printed over several of them together.

    A line that was cut short does not take the next record with it.
    """

    def __init__(self, most_bytes: int) -> None:
        super().__init__(most_bytes)
        self._object, self._first_line, self._depth = _Pending(most_bytes), 0, 0
        self._last_line = 0

    def feed(self, chunk: bytes) -> list[RawRecord]:
        return self._joined(super().feed(chunk))

    def finish(self) -> list[RawRecord]:
        return self._joined(super().finish()) + self._end_object()

    def pause(self) -> list[RawRecord]:
        """The last line may be half written, or only lack its newline."""
        begun, line = self._object.kept, self._line.kept
        if (line or begun[-80:]).rstrip().endswith((b"}", b'}"')) and is_json(bytes(begun + line)):
            return self.finish()
        return []

    def _joined(self, lines: list[RawRecord]) -> list[RawRecord]:
        begun = self._object
        if not begun.size and all([line[0][-1] == 125 for line in lines]):  # noqa: C419
            return lines
        found = []
        for line, size, number in lines:
            if line.startswith((b"{", b'"{')) and not begun.kept.endswith((b"[", b",", b":")):
                found += self._end_object()
            if begun.size:
                begun.extend(b"\n" * (number - self._last_line))
            elif not _opens_an_object(line):
                found.append((line, size, number))
                continue
            else:
                self._first_line, self._depth = number, 0
            begun.extend(line, size)
            self._last_line = number
            # Braces in a text upset this count. The object then ends where the next begins.
            self._depth += line.count(b"{") - line.count(b"}")
            if not self._depth and line.rstrip().endswith(b"}") and is_json(bytes(begun.kept)):
                found += begun.take(self._first_line)
        return found

    def _end_object(self) -> list[RawRecord]:
        found = self._object.take(self._first_line)
        if not found or len(parts := _BEFORE_AN_OBJECT.split(found[0][0])) != 2:
            return found
        (record, _, number), (cut, whole) = found[0], parts
        if is_json(record) or not is_json(whole):
            return found
        return [(cut, len(cut), number), (whole, len(whole), number + cut.count(b"\n") + 1)]


def _opens_an_object(line: bytes) -> bool:
    bare = line.strip(_AROUND_A_RECORD)
    is_whole = bare.endswith(b"}") or (bare.endswith(b"},") and is_json(bare))
    return bare.startswith(b"{") and not is_whole


class Items:
    """Cuts a JSON array into items, by following strings and brackets. It parses none."""

    unit = "record"

    def __init__(self, name: str, most_bytes: int) -> None:
        self._name, self._item, self._count = name, _Pending(most_bytes), 0
        self._depth = 0
        self._in_string = False
        self._held_back = b""
        """A backslash whose escape goes on in the next chunk."""

    @property
    def is_open(self) -> bool:
        return self._depth > 0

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
                self._item.extend(chunk[start : at - 1])
                found += self.finish()
                self._depth, start = int(sign == b","), at
            else:
                self._in_string = sign == b'"'
                self._depth += (sign in b"{[") - (sign in b"}]")
        if self._depth:
            self._item.extend(chunk[start:])
        else:
            self._expect_nothing(chunk[start:])
        return found

    def finish(self) -> list[RawRecord]:
        # Without the layout around it, an item stays the same when others are added.
        found = self._item.take(self._count + 1, trim=True)
        self._count += len(found)
        return found

    def pause(self) -> list[RawRecord]:
        return self.finish() if self._depth == 1 and self._holds_an_object() else []

    def _holds_an_object(self) -> bool:
        return self._item.kept.rstrip().endswith(b"}") and is_json(bytes(self._item.kept))

    def _expect_nothing(self, between_arrays: bytes) -> None:
        if between_arrays.strip(_AROUND_A_RECORD + b"\n\0"):
            raise ValueError(
                f"{self._name} goes on after the end of its JSON array;"
                " a file that grows needs one object a line"
            )
