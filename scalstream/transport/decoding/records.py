"""A stream's records to arrivals and labels, or else to dead letters."""

import base64
import hashlib
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError
from pydantic_core import to_json

from scalstream.config.daemon import Documents
from scalstream.config.problems import describe
from scalstream.engine.screening.arrivals import Arrival, Arrivals
from scalstream.messages import DeadLetter, Label, Origin
from scalstream.store.rows import Cursor
from scalstream.text.document import Document
from scalstream.transport.decoding.documents import (
    EMPTY_TEXT,
    MOST_DOCUMENT_BYTES,
    UNUSED,
    document_reader,
    items_of,
    unused_part,
)
from scalstream.transport.decoding.parsing import (
    Parser,
    UnusableRecordError,
    parse_json,
    parse_text,
    unquoted,
)
from scalstream.transport.decoding.paths import portable
from scalstream.transport.decoding.times import TimeReader
from scalstream.transport.ports import Received

MOST_DEAD_LETTER_BYTES = 700_000
MOST_ITEMS = 500_000
_new_tuple = tuple.__new__
_OFFSET_BITS = 44
_UNUSED_PART = b'{"%s":' % UNUSED.encode()


class Refusal(NamedTuple):
    """A record that cannot be used.

    If some of its documents could, `record` is JSON that holds only the others. Decoding it again
    therefore counts nothing twice.
    """

    record: Received
    error: UnusableRecordError


class Decoded(NamedTuple):
    """What became of some records."""

    arrivals: list[Arrival]
    refusals: list[Refusal]


def is_unused_part(record: Received) -> bool:
    return (record.value or b"").startswith(_UNUSED_PART)


def record_offsets(arrivals: Arrivals) -> NDArray[np.int64]:
    """An arrival's offset holds its record's, and above that its place within the record."""
    return arrivals.offsets & ((1 << _OFFSET_BITS) - 1)


def document_decoder(
    cursor: Cursor,
    layout: Documents,
    parse: Parser | None = None,
    attribute_paths: Sequence[str] = (),
) -> Callable[[Iterable[Received]], Decoded]:
    """Makes the decoder for one source's records. `parse` replaces the usual first step."""
    source, each, by_key = f"{cursor.source}#{cursor.epoch}", layout.each, layout.id_from_key
    is_text = parse is None and layout.format == "text"
    first_step = parse or (parse_text if is_text else parse_json)
    may_be_json, read = (
        first_step is not parse_json,
        document_reader(layout, attribute_paths, topic=cursor.source),
    )

    def decode(records: Iterable[Received]) -> Decoded:
        arrivals: list[Arrival] = []
        refusals: list[Refusal] = []
        for record in records:
            raw, _, time, offset, partition, key, _, _ = record
            name = key.decode(errors="backslashreplace") if by_key and key else ""
            try:
                if may_be_json and not is_text and raw and raw.startswith(_UNUSED_PART):
                    value = parse_json(record)
                else:
                    value = first_step(record)
                if not is_text and (each or type(value) is not dict or UNUSED in value):
                    decode_items(record, value, name, Decoded(arrivals, refusals))
                    continue
                document = read(value, name)
            except UnusableRecordError as error:
                refusals.append(Refusal(record, error))
                continue
            if not document[0]:
                name = f"{cursor.source}:{partition}:{offset}"
                document = _new_tuple(Document, (name, *document[1:]))
            arrivals.append(_new_tuple(Arrival, (document, time, offset, partition, source)))
        return Decoded(arrivals, refusals)

    def decode_items(record: Received, value: Any, name: str, decoded: Decoded) -> None:
        items, errors = items_of(value, each), {}
        if len(items) > MOST_ITEMS:
            raise UnusableRecordError("too_large", f"a record may hold {MOST_ITEMS:,} documents")
        is_one = isinstance(items, tuple)
        before, origin = (
            len(decoded.arrivals),
            f"{cursor.source}:{record.partition}:{record.offset}",
        )
        for place, item in enumerate(items):
            if item is None and not is_one:
                continue
            suffix = "" if is_one else f":{place}"
            try:
                document = read(item, name and name + suffix)
            except UnusableRecordError as error:
                errors[place] = error
                continue
            if not document.id:
                document = document._replace(id=origin + suffix)
            offset = record.offset | place << _OFFSET_BITS
            decoded.arrivals.append(
                Arrival(document, record.time, offset, record.partition, source)
            )
        if not errors:
            return
        if len(decoded.arrivals) > before:
            rest = to_json(unused_part(value, each, set(errors)), inf_nan_mode="null")
            record = record._replace(value=rest, size=len(rest))
        worst = min(errors.values(), key=lambda error: error.reason == EMPTY_TEXT)
        decoded.refusals.append(Refusal(record, worst))

    return decode


def _json_object(record: Received) -> dict[str, Any]:
    if not isinstance(body := unquoted(parse_json(record)), dict):
        raise UnusableRecordError("not_an_object", "it is JSON, but not an object")
    return body


def decode_label(record: Received) -> Label:
    body = _json_object(record)
    known = {name: portable(body[name]) for name in Label.model_fields if name in body}
    if len(to_json(known)) > MOST_DOCUMENT_BYTES:
        raise UnusableRecordError("too_large", f"a label may take {MOST_DOCUMENT_BYTES:,} bytes")
    if known.get("judged_at") is not None:
        try:
            known["judged_at"] = TimeReader(relative=True)(known["judged_at"])
        except ValueError:
            detail = "judged_at: should be a time such as 2026-01-31T09:00:00Z"
            raise UnusableRecordError("invalid_label", detail) from None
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
