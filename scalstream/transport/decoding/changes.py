"""A change stream, as Debezium writes it: each record is a row's new state, or its deletion."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from scalstream.config.daemon import Documents
from scalstream.engine.screening.arrivals import Arrival
from scalstream.store.rows import Cursor
from scalstream.transport.decoding.documents import EMPTY_TEXT, document_reader, name_of
from scalstream.transport.decoding.parsing import UnusableRecordError, parse_json, unquoted
from scalstream.transport.decoding.paths import find
from scalstream.transport.decoding.records import Refusal
from scalstream.transport.ports import Received

_UNAVAILABLE = "__debezium_unavailable_value"
"""PostgreSQL leaves a large value out of an update that did not change it."""
_WRITES = ("c", "r", "u")
_OTHERS = ("d", "t", "m")


class Change(NamedTuple):
    """What one record does to one row."""

    topic: str
    row: str
    """The id of its documents. Empty if nothing names it."""
    arrival: Arrival | None = None
    """The row's text from now on, if the record holds it."""
    is_as_before: bool = False
    """The record itself shows that the text has not changed."""
    is_deletion: bool = False
    parts: tuple[str | None, ...] = ()
    """The text at each path, or None where the record leaves it out. Empty if it says nothing."""


class _RowEvent(NamedTuple):
    operation: str
    before: dict[str, Any]
    after: dict[str, Any]
    envelope: dict[str, Any]


def is_change_event(value: Any) -> bool:
    payload = _payload(value)
    if not isinstance(payload, dict) or payload.get("op") not in _WRITES + _OTHERS:
        return False
    return "after" in payload or "before" in payload or isinstance(payload.get("source"), dict)


def changes_in(
    records: Iterable[Received],
    cursor: Cursor,
    layout: Documents,
    attribute_paths: Sequence[str] = (),
    qualified: bool = False,
) -> tuple[list[Change], list[Refusal]]:
    """With `qualified`, ids begin with the topic, since tables number their rows alike."""
    topic, source = cursor.source, f"{cursor.source}#{cursor.epoch}"
    named = layout.model_copy(update={"id_from_key": True})
    read = document_reader(named, attribute_paths, topic=topic)
    bare = named.model_copy(update={"pass_on": (), "signals": ()})
    choices = {choice for path in layout.text for choice in path.split("|")}
    readers = {c: document_reader(bare.model_copy(update={"text": (c.strip(),)})) for c in choices}

    def part_at(path: str, body: dict[str, Any], left_out: Collection[str]) -> str | None:
        for choice in path.split("|"):
            if _leads_into(choice, left_out):
                return None
            with suppress(UnusableRecordError):
                return readers[choice](body, "").text
        return ""

    def parts_of(body: dict[str, Any], left_out: Collection[str]) -> tuple[str | None, ...]:
        return tuple(part_at(path, body, left_out) for path in layout.text)

    def change_in(record: Received) -> Change:
        event = _event_in(record)
        row = _name_of_row(record, event, layout, qualified and topic)
        if event.operation not in _WRITES:
            is_deletion = event.operation == "d"
            gone = (None,) * len(layout.text) if is_deletion else ()
            return Change(topic, row, is_deletion=is_deletion, parts=gone)
        kept = {
            name: event.before.get(name) for name, v in event.after.items() if v == _UNAVAILABLE
        }
        left_out = dict.fromkeys(name for name, v in kept.items() if v in (None, _UNAVAILABLE))
        body = _body(event, event.after | kept | left_out)
        try:
            document = read(body, row or f"{topic}:{record.partition}:{record.offset}")
        except UnusableRecordError as error:
            # Columns that are null or left out are no sign of wrong paths.
            if error.reason not in ("no_text", EMPTY_TEXT):
                raise
            if any(_leads_into(path, left_out) for path in layout.text):
                return Change(topic, row)
            nulls = [name for name, value in event.after.items() if value is None]
            if any(_leads_into(path, nulls) for path in layout.text):
                raise UnusableRecordError(EMPTY_TEXT, "the row's text is null") from None
            raise
        is_whole = len(layout.text) == 1 and not left_out
        parts = (document.text,) if is_whole else parts_of(body, left_out)
        before = event.before and parts_of(_body(event, event.before), left_out)
        arrival = Arrival(document, record.time, record.offset, record.partition, source)
        return Change(topic, row, arrival, before == parts, parts=parts)

    changes, refusals = [], []
    for record in records:
        try:
            changes.append(change_in(record))
        except UnusableRecordError as error:
            refusals.append(Refusal(record, error))
    return changes, refusals


def row_named_by(record: Received, layout: Documents, qualified: bool) -> str:
    """Also for a record whose value cannot be read."""
    event = _RowEvent("", {}, {}, {})
    with suppress(UnusableRecordError):
        event = _event_in(record)
    with suppress(UnusableRecordError):
        return _name_of_row(record, event, layout, qualified and record.topic)
    return ""


def row_in(record: Received) -> dict[str, Any]:
    """What the paths start at. Raises UnusableRecordError."""
    event = _event_in(record)
    return _body(event, event.after) if event.operation in _WRITES else {}


def _event_in(record: Received) -> _RowEvent:
    if record.value is None:
        return _RowEvent("d", {}, {}, {})
    value = unquoted(parse_json(record))
    if (payload := _payload(value)) is None:
        return _RowEvent("d", {}, {}, {})
    if not isinstance(payload, dict):
        raise UnusableRecordError("not_an_object", "it is JSON, but not an object")
    if not is_change_event(value):
        # The envelope has been taken off, as by Debezium's ExtractNewRecordState.
        is_deleted = payload.get("__deleted") in ("true", True) or payload.get("__op") == "d"
        return _RowEvent("d", payload, {}, {}) if is_deleted else _RowEvent("u", {}, payload, {})
    # MongoDB's documents are JSON in a string.
    before, after = (unquoted(payload.get(side)) for side in ("before", "after"))
    before, after = (side if isinstance(side, dict) else {} for side in (before, after))
    return _RowEvent(payload["op"], before, after, payload)


def _payload(value: Any) -> Any:
    """Kafka Connect's JSON comes beside its schema, unless that is turned off."""
    is_wrapped = isinstance(value, dict) and value.keys() == {"schema", "payload"}
    return value["payload"] if is_wrapped else value


def _body(event: _RowEvent, row: dict[str, Any]) -> dict[str, Any]:
    """Paths may name a column, or go through the envelope, with or without `payload`."""
    envelope = event.envelope | {"after": row}
    return {"payload": envelope if event.envelope else row} | envelope | row


def _leads_into(path: str, columns: Collection[str]) -> bool:
    """Whether the path names one of these columns, or a field of the JSON that it holds."""
    own = (each.strip().removeprefix("payload.").removeprefix("after.") for each in path.split("|"))
    return any(f"{choice}.".startswith(f"{name}.") for choice in own for name in columns)


def _name_of_row(record: Received, event: _RowEvent, layout: Documents, topic: str | bool) -> str:
    key = record.key and _payload(unquoted(record.key.decode(errors="backslashreplace")))
    columns = key if isinstance(key, dict) else {}
    if key and (layout.id_from_key or "id" not in layout.model_fields_set):
        found = {name: unquoted(value) for name, value in columns.items()} or key
    else:
        found = find(_body(event, (event.after or event.before) | columns), layout.id)
    name = name_of(found)
    return f"{topic}:{name}" if topic and name else name
