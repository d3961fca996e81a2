"""Protobuf payloads to plain values, with fields named as in the .proto file."""

import io
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from google.protobuf import descriptor_pool, json_format, message_factory

from scalstream.transport.registry.descriptors import files_of
from scalstream.transport.registry.values import bytes_as_text


def protobuf_reader(text: str, references: Mapping[str, str]) -> Callable[[bytes], Any]:
    pool, files = descriptor_pool.DescriptorPool(), files_of(text, references)
    for file in files:
        pool.Add(file)

    @lru_cache(100)
    def message_at(*places: int) -> Any:
        root = files[-1]
        names, choices = [root.package] if root.package else [], root.message_type
        for place in places:
            names.append(choices[place].name)
            choices = choices[place].nested_type
        return message_factory.GetMessageClass(pool.FindMessageTypeByName(".".join(names)))

    def read(payload: bytes) -> Any:
        stream = io.BytesIO(payload)
        # Which message of the file it is: a count, and that many places, from the outside in.
        places = [_number(stream) for _ in range(_number(stream))] or [0]
        return _of_message(message_at(*places).FromString(stream.read()))

    return read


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
