"""A record's bytes to a document or a label, or else to a dead letter.

No error here repeats the record's content, so each may be logged.
"""

import base64
import hashlib
import json
import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import ValidationError
from pydantic_core import from_json, to_json

from scalstream.config.daemon import Documents
from scalstream.config.problems import describe
from scalstream.engine.screening.arrivals import Arrival
from scalstream.messages import DeadLetter, Label, Origin
from scalstream.store.rows import Cursor
from scalstream.text.document import Document
from scalstream.text.surrogates import whole_characters
from scalstream.transport.ports import MOST_RECORD_BYTES, Received

# With the longest guidance and the envelope, these stay under Kafka's default limit of 1 MiB.
MOST_DOCUMENT_BYTES = 900_000
MOST_DEAD_LETTER_BYTES = 700_000
MOST_NESTING = 32

_LONGEST_ESCAPE = len(r"\u0000")
# Confluent's schema registry writes a zero byte and a schema's number, which is far under 2**24.
_FRAMED_JSON = re.compile(rb'\0\0...\{\s*"', re.DOTALL)
# Binary formats: Confluent's frame, AWS Glue's two, an Avro file, and an Avro single object.
_BINARY_FRAMES = (b"\0\0", b"\x03\0", b"\x03\x05", b"Obj\x01", b"\xc3\x01")
_NOT_UTF8 = {b"\xff\xfe": "UTF-16", b"\xfe\xff": "UTF-16", b"\x1f\x8b": "gzip"}
# Not strict: raw tabs and line breaks inside a string are common, and mean only one thing.
_parse_json = json.JSONDecoder(strict=False).decode


class UnusableRecordError(ValueError):
    """The record becomes a dead letter, with this reason."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


def decode_document(record: Received, cursor: Cursor, layout: Documents) -> Arrival:
    return document_decoder(cursor, layout)(record)


def document_decoder(cursor: Cursor, layout: Documents) -> Callable[[Received], Arrival]:
    """Makes the decoder for one batch. It runs for every document, so the usual case is fast."""
    source, is_json = f"{cursor.source}#{cursor.epoch}", layout.format == "json"
    text_paths, id_path, pass_on, by_key = (
        layout.text,
        layout.id,
        layout.pass_on,
        layout.id_from_key,
    )
    only_path = text_paths[0] if len(text_paths) == 1 else None

    def decode(record: Received) -> Arrival:
        _, _, time, offset, partition, key = record
        name, fields, signals = None, None, None
        if is_json:
            body = json_object(record)
            text = body.get(only_path) if only_path else None
            text = whole_characters(text) if type(text) is str else _text(body, text_paths)
            if not by_key and not (type(name := body.get(id_path)) is str and name.isascii()):
                name = _name(find(body, id_path), id_path)
            if pass_on:
                found = ((path, find(body, path)) for path in pass_on)
                fields = {path: _portable(value) for path, value in found if value is not None}
            if layout.signals:
                signals = signals_in(body, layout.signals)
        else:
            text = _characters(record)
        if by_key and key:
            name = key.decode(errors="backslashreplace")
        name = name or f"{cursor.source}:{partition}:{offset}"
        if fields or len(text) + len(name) > MOST_DOCUMENT_BYTES // _LONGEST_ESCAPE:
            _check_size(name, text, fields)
        document = tuple.__new__(Document, (name, text, fields or None, signals, None))
        return tuple.__new__(Arrival, (document, time, offset, partition, source))

    return decode


def signals_in(body: Any, paths: Sequence[str]) -> dict[str, float]:
    """A number may be written as text, or as true or false. Anything else counts as missing.

    >>> signals_in({"a": "0.5", "b": True, "c": "n/a", "d": {"e": 3}}, ["a", "b", "c", "d.e", "f"])
    {'a': 0.5, 'b': 1.0, 'd.e': 3.0}
    """
    signals = {}
    for path in paths:
        with suppress(TypeError, ValueError, OverflowError):
            if math.isfinite(value := float(find(body, path))):
                signals[path] = value
    return signals


def _check_size(name: str, text: str, fields: dict[str, Any] | None) -> None:
    if (size := len(to_json([name, text, fields]))) > MOST_DOCUMENT_BYTES:
        raise UnusableRecordError(
            "too_large",
            f"id, text and passed-on fields take {size:,} bytes as JSON;"
            f" the limit is {MOST_DOCUMENT_BYTES:,}",
        )


def decode_label(record: Received) -> Label:
    body = json_object(record)
    known = {name: _portable(body[name]) for name in Label.model_fields if name in body}
    if len(to_json(known)) > MOST_DOCUMENT_BYTES:
        raise UnusableRecordError("too_large", f"a label may take {MOST_DOCUMENT_BYTES:,} bytes")
    try:
        return Label.model_validate(known)
    except ValidationError as error:
        raise UnusableRecordError("invalid_label", describe(error)) from None


def dead_letter(
    kind: Literal["document", "label"],
    record: Received,
    cursor: Cursor,
    reason: str,
    detail: str,
    now: float,
) -> DeadLetter:
    arrival = [kind, cursor.source, cursor.epoch, record.partition, record.offset]
    kept = record.value and record.value[:MOST_DEAD_LETTER_BYTES]
    return DeadLetter(
        id=hashlib.blake2b(to_json(arrival) + (kept or b""), digest_size=16).hexdigest(),
        time=datetime.fromtimestamp(now, UTC),
        kind=kind,
        reason=reason,
        detail=detail[:1000],
        origin=Origin(source=cursor.source, partition=record.partition, offset=record.offset),
        size=record.size,
        value_base64=None if kept is None else base64.b64encode(kept).decode(),
        truncated=record.size > MOST_DEAD_LETTER_BYTES,
    )


def find(value: Any, path: str) -> Any:
    """The value at a dotted path, or None. A name without an index looks in all of a list's items.

    >>> post = {"user.name": "a", "parts": [{"body": "b"}, {"body": "c"}]}
    >>> find(post, "user.name"), find(post, "parts.1.body"), find(post, "parts.body")
    ('a', 'c', ['b', 'c'])
    """
    if isinstance(value, dict):
        if path in value:
            return value[path]
        dot = -1
        while (dot := path.find(".", dot + 1)) >= 0:
            if (found := find(value.get(path[:dot]), path[dot + 1 :])) is not None:
                return found
    elif isinstance(value, list):
        index, _, rest = path.partition(".")
        if not index.isdecimal():
            items = (find(item, path) for item in value if isinstance(item, dict))
            return [item for item in items if item is not None] or None
        if int(index) < len(value):
            return find(value[int(index)], rest) if rest else value[int(index)]
    return None


def _characters(record: Received) -> str:
    if record.value is None:
        raise UnusableRecordError("tombstone", "the record has no value")
    if not record.value:
        raise UnusableRecordError("empty", "the record's value is empty")
    if record.size > MOST_RECORD_BYTES:
        raise UnusableRecordError("too_large", f"a record may take {MOST_RECORD_BYTES:,} bytes")
    value = record.value
    if _FRAMED_JSON.match(value) and value.rstrip().endswith(b"}"):
        value = value[5:]
    elif value.startswith(_BINARY_FRAMES):
        raise UnusableRecordError(
            "binary_framing", "the record is framed as Avro or Protobuf; send JSON or plain text"
        )
    try:
        return value.decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        kind = next((name for start, name in _NOT_UTF8.items() if value.startswith(start)), None)
        detail = f"the record is {kind}, not" if kind else f"byte {error.start} is not"
        raise UnusableRecordError("not_utf8", f"{detail} UTF-8") from None


def json_object(record: Received) -> dict[str, Any]:
    if record.value and record.size <= MOST_RECORD_BYTES:
        try:
            # Three times as fast as the lenient parser below, which also explains failures.
            if isinstance(body := from_json(record.value), dict):
                return body
        except ValueError:
            pass
    characters = _characters(record)
    try:
        body = _parse_json(characters)
    except ValueError as error:
        raise UnusableRecordError("not_json", f"the record is not JSON: {error}") from None
    except RecursionError:
        raise UnusableRecordError("too_deep", "the record's JSON is nested too deeply") from None
    if not isinstance(body, dict):
        raise UnusableRecordError("not_an_object", "the record is JSON, but not an object")
    return body


def _text(body: dict[str, Any], paths: tuple[str, ...]) -> str:
    parts = [part for path in paths for part in _text_parts(find(body, path), path)]
    if not parts:
        raise UnusableRecordError(
            "no_text", f"there is no text at {' or '.join(paths)}; see the documents.text setting"
        )
    return whole_characters("\n".join(parts))


def _text_parts(value: Any, path: str, depth: int = 0) -> list[str]:
    if type(value) in (str, int, float):
        return [str(value)]
    if value is None:
        return []
    if isinstance(value, list) and depth < MOST_NESTING:
        return [part for item in value for part in _text_parts(item, path, depth + 1)]
    raise UnusableRecordError("wrong_type", f"{path} is not text, a number or a list of those")


def _name(value: Any, path: str) -> str | None:
    if type(value) in (str, int, float):
        return whole_characters(str(value))
    if value is None:
        return None
    raise UnusableRecordError("wrong_type", f"the id at {path} is not text or a number")


def _portable(value: Any, depth: int = 0) -> Any:
    """The value in a form that every JSON reader accepts."""
    if depth > MOST_NESTING:
        raise UnusableRecordError("too_deep", f"a field is nested over {MOST_NESTING} deep")
    match value:
        case str():
            return whole_characters(value)
        case float() if not math.isfinite(value):
            return None
        case list():
            return [_portable(item, depth + 1) for item in value]
        case dict():
            return {whole_characters(k): _portable(v, depth + 1) for k, v in value.items()}
    return value
