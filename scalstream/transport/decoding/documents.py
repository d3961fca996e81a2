"""The second step: a value to documents, by the paths in one `Documents`."""

from collections.abc import Callable, Sequence
from typing import Any

from pydantic_core import to_json

from scalstream.config.daemon import Documents
from scalstream.config.topic_names import TOPIC_FIELD
from scalstream.text.document import Document
from scalstream.transport.decoding.parsing import UnusableRecordError, unquoted
from scalstream.transport.decoding.paths import (
    EVERY,
    WHOLE_RECORD,
    attributes_in,
    find,
    is_null,
    leaves,
    portable,
    signals_in,
)
from scalstream.transport.decoding.texts import text_at, without_markup

# With the longest guidance and the envelope, this stays under Kafka's default limit of 1 MiB.
MOST_DOCUMENT_BYTES = 900_000
EMPTY_TEXT = "empty_text"
"""The reason for a post without words, such as a picture. That is no fault."""

SURELY_SMALL = MOST_DOCUMENT_BYTES // len(r"\u0000")
_new_tuple = tuple.__new__
_ITEMS_IN_A_PART = 100
UNUSED = "$unused"
"""Where a dead letter lists those of a record's items that are still to be used."""


def items_of(value: Any, each: str | None) -> Sequence[Any]:
    """The part of a record that holds each of its documents.

    A tuple if the record is one document. Else a list, in which None is to be passed over.
    """
    value = unquoted(value)
    if isinstance(value, dict) and isinstance(value.get(UNUSED), list):
        items = value[UNUSED]
    elif each is not None:
        if (found := find(value, each)) is None:
            raise UnusableRecordError("no_text", f"there is no list of documents at {each}")
        items = leaves(unquoted(found))
    elif isinstance(value, list) and any(isinstance(unquoted(item), dict) for item in value):
        items = value
    else:
        return (value,)
    around = {WHOLE_RECORD: _around(value, each)}
    bodies = ({"text": item} if type(item) is str else item for item in map(unquoted, items))
    return [body | around if isinstance(body, dict) else body for body in bodies]


def unused_part(value: Any, each: str | None, places: set[int]) -> dict[str, Any]:
    """The record with only these items, each still at its place, for `items_of` to read again."""
    items = [
        None if place not in places else _without(item, WHOLE_RECORD)
        for place, item in enumerate(items_of(value, each))
    ]
    return {UNUSED: items} | _around(unquoted(value), each)


def in_parts(value: Any, each: str) -> list[dict[str, Any]]:
    """A very long record as several short ones, which `items_of` reads as it would the whole."""
    items = leaves(unquoted(find(value, each)))
    around = _around(unquoted(value), each)
    around = {name: own for name, own in around.items() if len(to_json(own)) < SURELY_SMALL}
    starts = range(0, len(items), _ITEMS_IN_A_PART)
    return [{UNUSED: items[start : start + _ITEMS_IN_A_PART]} | around for start in starts]


def _around(value: Any, each: str | None) -> dict[str, Any]:
    if not isinstance(value, dict):
        return {}
    around: dict[str, Any] = _without(value, UNUSED)
    for path in each.split("|") if each and UNUSED not in value else ():
        around = _without(around, path.strip().removeprefix(f"{WHOLE_RECORD}."))
    return around


def _without(value: Any, path: str) -> Any:
    value, (first, _, rest) = unquoted(value), path.partition(".")
    if first == EVERY and isinstance(value, dict):
        return {name: _without(inner, rest) for name, inner in value.items() if rest}
    if first == EVERY and isinstance(value, list):
        return [_without(item, rest) for item in value if rest]
    if isinstance(value, list):
        return [_without(item, path) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        name: _without(inner, path[len(name) + 1 :]) if path.startswith(f"{name}.") else inner
        for name, inner in value.items()
        if name != path
    }


def document_reader(
    layout: Documents, attribute_paths: Sequence[str] = (), limited: bool = True, topic: str = ""
) -> Callable[[Any, str], Document]:
    """Makes the function from one item, and a name that overrules its own, to its document.

    A document without a name has "" for its id. The function runs for every document, so the
    usual case is fast. `limited` refuses a document that Kafka could not carry.
    """
    text_paths, id_path, is_html = layout.text, layout.id, layout.html
    pass_on, signal_paths, has_id = layout.pass_on, layout.signals, not layout.id_from_key
    only_path = text_paths[0] if len(text_paths) == 1 else None
    names_topic = bool(topic) and any(TOPIC_FIELD in path for path in (*pass_on, *attribute_paths))

    def read(body: Any, name: str) -> Document:
        if type(body) is not dict:
            if type(body) is not str:
                raise UnusableRecordError("not_an_object", "it is JSON, but not an object")
            body = {"text": body}
        if names_topic:
            body = {TOPIC_FIELD: topic} | body
        if type(text := body.get(only_path)) is not str:
            text = text_at(body, text_paths)
        if is_html:
            text = without_markup(text)
        if not text or text.isspace():
            raise UnusableRecordError(EMPTY_TEXT, f"the text at {' or '.join(text_paths)} is empty")
        if has_id and type(name := body.get(id_path)) is not str:
            name = name_of(find(body, id_path))
        fields = None
        if pass_on:
            found = ((path, find(body, path)) for path in pass_on)
            fields = {path: portable(value) for path, value in found if value is not None} or None
        signals = signals_in(body, signal_paths) if signal_paths else None
        attributes = attributes_in(body, attribute_paths) if attribute_paths else None
        if (fields or len(text) + len(name) > SURELY_SMALL) and limited:
            _check_size(name, text, fields)
        return _new_tuple(Document, (name, text, fields, signals, None, attributes))

    return read


def name_of(value: Any) -> str:
    """An object or a list is named by its one value, or else by its JSON.

    >>> name_of({"$oid": "5f"}), name_of({"shard": 2, "n": 7}), name_of(None)
    ('5f', '{"n":7,"shard":2}', '')
    """
    if is_null(value) or value in ({}, []):
        return ""
    if type(value) in (str, int, float):
        return str(value)
    if not isinstance(value, dict | list):
        return str(value).lower()
    if len(value) == 1:
        return name_of(next(iter(value.values() if isinstance(value, dict) else value)))
    ordered = dict(sorted(value.items())) if isinstance(value, dict) else value
    return to_json(portable(ordered)).decode()


def _check_size(name: str, text: str, fields: dict[str, Any] | None) -> None:
    if (size := len(to_json([name, text, fields]))) > MOST_DOCUMENT_BYTES:
        raise UnusableRecordError(
            "too_large",
            f"id, text and passed-on fields take {size:,} bytes as JSON;"
            f" the limit is {MOST_DOCUMENT_BYTES:,}",
        )
