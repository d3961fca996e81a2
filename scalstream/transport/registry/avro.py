"""Avro payloads to plain values. A union is the value of its branch, so paths name no type."""

import io
import json
from collections.abc import Callable, Mapping
from typing import Any

from fastavro import schemaless_reader
from fastavro.repository import AbstractSchemaRepository, SchemaRepositoryError
from fastavro.schema import load_schema

from scalstream.transport.registry.values import bytes_as_text

_ROOT = "$root"


class _References(AbstractSchemaRepository):
    """Schemas by the full name of their type, whatever the reference to them was called."""

    def __init__(self, root: str, references: Mapping[str, str]) -> None:
        self._texts = {_ROOT: root, **references}
        for text in references.values():
            if isinstance(schema := json.loads(text), dict) and (name := schema.get("name")):
                space = None if "." in name else schema.get("namespace")
                self._texts[f"{space}.{name}" if space else name] = text

    def load(self, name: str) -> Any:
        if name not in self._texts:
            raise SchemaRepositoryError(name)
        return json.loads(self._texts[name], object_hook=_only_what_reading_needs)


def _only_what_reading_needs(part: dict[str, Any]) -> dict[str, Any]:
    """fastavro refuses defaults that Java lets pass, and dates past the year 9999."""
    if "type" not in part:
        return part
    unwanted = ("default",) if part.get("logicalType") == "decimal" else ("default", "logicalType")
    return {name: value for name, value in part.items() if name not in unwanted}


def avro_reader(text: str, references: Mapping[str, str]) -> Callable[[bytes], Any]:
    schema = load_schema(_ROOT, repo=_References(text, references))
    has_bytes = any('"bytes"' in each or '"fixed"' in each for each in (text, *references.values()))

    def read(payload: bytes) -> Any:
        stream = io.BytesIO(payload)
        value = schemaless_reader(stream, schema, None, handle_unicode_errors="replace")
        if stream.tell() != len(payload):
            raise ValueError("bytes are left over")
        return _without_bytes(value) if has_bytes else value

    return read


def _without_bytes(value: Any) -> Any:
    if type(value) is dict:
        return {name: _without_bytes(inner) for name, inner in value.items()}
    if type(value) is list:
        return list(map(_without_bytes, value))
    return bytes_as_text(value) if type(value) is bytes else value
