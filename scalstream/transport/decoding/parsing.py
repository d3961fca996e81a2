"""The first step: a record's bytes to a value."""

import re
from collections.abc import Callable
from typing import Any

from pydantic_core import from_json

from scalstream.transport.ports import MOST_RECORD_BYTES, Received

Parser = Callable[[Received], Any]
"""Gives dicts, lists, strings, numbers, booleans and None, or raises UnusableRecordError."""

# Confluent's schema registry writes a zero byte and a schema's number, which is far under 2**24.
_FRAMED_JSON = re.compile(rb'\0\0...\{\s*"', re.DOTALL)
# Binary formats: Confluent's frame, AWS Glue's two, an Avro file, and an Avro single object.
_BINARY_FRAMES = (b"\0\0", b"\x03\0", b"\x03\x05", b"Obj\x01", b"\xc3\x01")
_STRING_OR_GAP = re.compile(r'"(?:[^"\\]++|\\.)*+"?|\}[\s\ufeff]*\{', re.DOTALL)
_ESCAPE = re.compile(r"\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f][0-9a-f]{2})|\\.", re.IGNORECASE)
_CONTROLS = {code: f"\\u{code:04x}" for code in range(32)}
_HOLDS_JSON = re.compile(r'\s*(\{\s*"|\[\s*[{\["]|"\{)')


class UnusableRecordError(ValueError):
    """The record becomes a dead letter, with this reason."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


def parse_text(record: Received) -> str:
    return bytes_to_text(_value_of(record))


def parse_json(record: Received) -> Any:
    value = record[0]
    if value and record[1] <= MOST_RECORD_BYTES:
        # As `parse_bytes` does, since a further call would slow every record.
        try:
            return from_json(value)
        except ValueError:
            pass
    return json_value(parse_text(record))


def _value_of(record: Received) -> bytes:
    if record.problem:
        raise UnusableRecordError(*record.problem)
    if record.value is None:
        raise UnusableRecordError("tombstone", "the record has no value")
    if not record.value:
        raise UnusableRecordError("empty", "the record's value is empty")
    if record.size > MOST_RECORD_BYTES:
        raise UnusableRecordError("too_large", f"a record may take {MOST_RECORD_BYTES:,} bytes")
    return record.value


def bytes_to_text(value: bytes) -> str:
    if _FRAMED_JSON.match(value) and value.rstrip().endswith(b"}"):
        value = value[5:]
    elif value.startswith(_BINARY_FRAMES):
        raise UnusableRecordError(
            "binary_framing",
            "the record is framed as Avro or Protobuf, which needs Confluent's frame and"
            " a [kafka.registry] table",
        )
    try:
        return value.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        detail = f"byte {error.start} is not UTF-8, as in UTF-16, gzip or an older encoding"
        raise UnusableRecordError("not_utf8", detail) from None


def parse_bytes(value: bytes) -> Any:
    try:
        return from_json(value)
    except ValueError:
        return json_value(bytes_to_text(value))


def is_json(value: bytes) -> bool:
    try:
        parse_bytes(value)
    except UnusableRecordError:
        return False
    return True


def json_value(text: str) -> Any:
    r"""Mends what is common and means only one thing: raw tabs and line breaks in a string, a text
    cut inside an emoji, and objects one after another, which become a list.

    >>> json_value('["a\tb", "cut \\ud83d", "\\ud83d\\ude00"]'), json_value('{"a": "}{"}{"a": 2}')
    (['a\tb', 'cut �', '😀'], [{'a': '}{'}, {'a': 2}])
    """
    mended = _STRING_OR_GAP.sub(_well_formed, text).strip().removesuffix(",")
    try:
        if not mended.startswith("{"):
            return from_json(mended)
        objects = from_json(f"[{mended}]")
        return objects if len(objects) > 1 else objects[0]
    except ValueError as error:
        if "recursion" in str(error):
            raise UnusableRecordError("too_deep", "the JSON is nested too deeply") from None
        fault = "it is cut short" if _is_cut_short(mended) else str(error).replace("line 1 ", "")
        raise UnusableRecordError("not_json", f"not JSON: {fault}") from None


def _is_cut_short(text: str) -> bool:
    return text.startswith("{") and not text.endswith("}") and text.count("{") > text.count("}")


def _well_formed(string: re.Match[str]) -> str:
    if string[0].startswith("}"):
        return "},{"
    whole = _ESCAPE.sub(lambda escape: "\ufffd" if escape[1] else escape[0], string[0])
    return whole if whole.isprintable() else whole.translate(_CONTROLS)


def unquoted(value: Any) -> Any:
    r"""The object or list that a string holds as JSON. Any other value stays as it is.

    >>> unquoted('{"a": 1}'), unquoted('{"a'), unquoted(r'"{\"a\": 1}"')
    ({'a': 1}, '{"a', {'a': 1})
    """
    while type(value) is str and _HOLDS_JSON.match(value):
        try:
            value = parse_bytes(value.encode(errors="replace"))
        except UnusableRecordError:
            break
    return value
