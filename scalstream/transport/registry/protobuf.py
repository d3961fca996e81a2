"""Protobuf payloads to plain values, with fields named as in the .proto file."""

import base64
import io
from collections.abc import Callable, Mapping
from typing import Any

# Importing it registers Google's and Confluent's common types, which schemas need not refer to.
import confluent_kafka.schema_registry.protobuf  # noqa: F401
from google.protobuf import descriptor_pool, json_format, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from scalstream.transport.registry.values import bytes_as_text

_ROOT = "$root"


def protobuf_reader(text: str, references: Mapping[str, str]) -> Callable[[bytes], Any]:
    pool, texts, added = descriptor_pool.DescriptorPool(), {_ROOT: text, **references}, set()

    def add(name: str) -> Any:
        added.add(name)
        file = _file(name, texts)
        for imported in file.dependency:
            if imported not in added:
                add(imported)
        pool.Add(file)
        return file

    root = add(_ROOT)

    def read(payload: bytes) -> Any:
        stream = io.BytesIO(payload)
        # Which message of the file it is: a count, and that many places, from the outside in.
        places = [_number(stream) for _ in range(_number(stream))] or [0]
        names, choices = [root.package] if root.package else [], root.message_type
        for place in places:
            names.append(choices[place].name)
            choices = choices[place].nested_type
        kind = message_factory.GetMessageClass(pool.FindMessageTypeByName(".".join(names)))
        return _of_message(kind.FromString(stream.read()))

    return read


def _file(name: str, texts: Mapping[str, str]) -> Any:
    if name not in texts:
        known = descriptor_pool.Default().FindFileByName(name)
        return FileDescriptorProto.FromString(known.serialized_pb)
    try:
        file = FileDescriptorProto.FromString(base64.b64decode(texts[name], validate=True))
    except ValueError:
        raise ValueError("it came as text, so this registry ignores format=serialized") from None
    file.name = name
    return file


def _number(stream: io.BytesIO) -> int:
    """A zigzag varint that is not negative."""
    value = 0
    for shift in range(0, 35, 7):
        (byte,) = stream.read(1)
        value |= (byte & 0x7F) << shift
        if byte < 0x80 and not value & 1:
            return value >> 1
    raise ValueError("not a place")


def _of_message(message: Any) -> Any:
    """`MessageToDict` would lose the whole record over an `Any` whose type it does not know."""
    kind = message.DESCRIPTOR
    if kind.file.package == "google.protobuf" and kind.name != "Any":
        try:
            return json_format.MessageToDict(message)
        except (ValueError, json_format.Error):  # a time out of range, for one
            return None
    values: dict[str, Any] = {}
    for field in kind.fields:
        if field.has_presence and not message.HasField(field.name):
            continue
        value = getattr(message, field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            entry = field.message_type.fields_by_name["value"]
            values[field.name] = {key: _of_field(entry, value[key]) for key in sorted(value)}
        elif field.is_repeated:
            values[field.name] = [_of_field(field, item) for item in value]
        else:
            values[field.name] = _of_field(field, value)
    return values


def _of_field(field: Any, value: Any) -> Any:
    if field.message_type:
        return _of_message(value)
    if field.enum_type and (named := field.enum_type.values_by_number.get(value)):
        return named.name
    return bytes_as_text(value) if isinstance(value, bytes) else value
