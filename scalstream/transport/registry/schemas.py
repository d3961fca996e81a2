"""Framed bytes to JSON, each record by the schema that it was written with."""

import math
import time
import uuid
from collections.abc import Callable
from typing import Any

from cachetools import LRUCache
from pydantic_core import to_json

from scalstream.config.credentials import Registry
from scalstream.transport.decoding.parsing import UnusableRecordError
from scalstream.transport.ports import UnavailableError
from scalstream.transport.registry.avro import avro_reader
from scalstream.transport.registry.client import RegistryClient
from scalstream.transport.registry.protobuf import protobuf_reader

_MOST_SCHEMAS = 2000
_REFUSED_SECONDS = 10
"""How long it is remembered that a schema cannot be had, so that not every record asks."""
_FRAME_BYTES = {0: 5, 1: 17}
"""By the first byte, which an id or a GUID follows."""

PayloadReader = Callable[[bytes], Any]
Wanted = tuple[bytes, str]
"""A frame and a subject."""


class RegisteredSchemas:
    """The schemas met so far. They never change, so only a new one needs the registry."""

    def __init__(self, config: Registry) -> None:
        self.client = RegistryClient(config)
        self.kinds: set[str] = set()
        """Those that have been met, as the registry names them."""
        self._readers: LRUCache[Wanted, tuple[PayloadReader, float]] = LRUCache(_MOST_SCHEMAS)
        self._awaited: Wanted | None = None

    def ask_again(self) -> None:
        if self._awaited:
            self._reader(self._awaited)

    def plain(self, data: bytes, subject: str) -> bytes:
        """JSON or, for a lone string, its UTF-8. Bytes without a frame stay as they are.

        Raises UnusableRecordError, or UnavailableError if the registry cannot say.
        """
        if not 0 < (length := _FRAME_BYTES.get(data[0], 0)) <= len(data):
            return data
        frame = data[:length]
        read = self._reader((frame, subject))
        try:
            value = read(data[length:])
            if isinstance(value, bytes | str):
                return value if isinstance(value, bytes) else value.encode()
            return to_json(value, inf_nan_mode="null")
        except UnusableRecordError:
            raise
        except Exception:  # of many kinds, and some quote the record
            detail = f"the record does not fit the registry's schema {_name(frame)}"
            raise UnusableRecordError("schema_mismatch", detail) from None

    def _reader(self, wanted: Wanted) -> PayloadReader:
        read, until = self._readers.get(wanted) or (None, 0.0)
        if read is None or time.monotonic() > until:
            self._awaited = wanted
            try:
                read, until = self._fetch(_name(wanted[0]), wanted[1]), math.inf
            except UnusableRecordError as error:
                read, until = _refusing(error), time.monotonic() + _REFUSED_SECONDS
            self._readers[wanted], self._awaited = (read, until), None
        return read

    def _fetch(self, name: int | str, subject: str) -> PayloadReader:
        schema = self.client.schema(name, subject)
        self.kinds.add(kind := schema.schema_type or "AVRO")
        if kind == "JSON":
            return bytes  # it describes itself, and a text that breaks its schema still counts
        references = self.client.references(schema)
        try:
            make = {"AVRO": avro_reader, "PROTOBUF": protobuf_reader}[kind]
            return make(schema.schema_str or "", references)
        except OSError as error:
            raise UnavailableError(f"schema {name} cannot be compiled just now: {error}") from None
        except Exception as error:
            detail = f"the registry's {kind} schema {name} cannot be used: {error}"
            raise UnusableRecordError("unusable_schema", detail[:500]) from None


def _name(frame: bytes) -> int | str:
    return str(uuid.UUID(bytes=frame[1:])) if frame[0] else int.from_bytes(frame[1:])


def _refusing(error: UnusableRecordError) -> PayloadReader:
    reason, detail = error.reason, str(error)

    def refuse(_: bytes) -> None:
        raise UnusableRecordError(reason, detail)

    return refuse
