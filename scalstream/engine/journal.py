"""Collects what has changed, until the host drains it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, TypeVar

from pydantic import TypeAdapter
from pydantic_core import to_json

from scalstream.engine.changes import Changes, Record
from scalstream.messages import Message

Kind = Literal[
    "totals", "queue", "slice", "document", "watch", "ledger", "tally", "case", "audit", "sample"
]
Stored = TypeVar("Stored")


class Journal:
    def __init__(self, keep_state: bool) -> None:
        self.messages: list[Message] = []
        self._keep_state = keep_state
        self._touched: dict[tuple[Kind, int], object | None] = {}

    def save(self, kind: Kind, key: int, value: object) -> None:
        """The value is stored as it stands at the next drain, however often it changes."""
        if self._keep_state:
            self._touched[kind, key] = value

    def remove(self, kind: Kind, key: int) -> None:
        self.save(kind, key, None)

    def drain(self) -> Changes:
        changes = Changes(self.messages)
        for (kind, key), value in self._touched.items():
            if value is None:
                changes.removed.append((kind, key))
            else:
                changes.saved.append(Record(kind, key, to_json(value)))
        self.messages, self._touched = [], {}
        return changes


class Archive:
    """The records that an engine starts from."""

    def __init__(self, records: Iterable[Record]) -> None:
        self._bodies: dict[str, dict[int, bytes]] = defaultdict(dict)
        for kind, key, body in records:
            self._bodies[kind][key] = body

    def take(self, kind: Kind, shape: type[Stored]) -> dict[int, Stored]:
        bodies = self._bodies.pop(kind, {})
        if not bodies:
            return {}
        adapter = TypeAdapter(shape)
        return {key: adapter.validate_json(bodies.pop(key)) for key in sorted(bodies)}
