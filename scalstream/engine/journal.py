"""Collects what has changed, until the host drains it."""

from collections import defaultdict, deque
from collections.abc import Iterable
from operator import attrgetter
from typing import Any, Literal, TypeVar

from pydantic import TypeAdapter
from pydantic_core import to_json

from scalstream.engine.arrivals import many
from scalstream.engine.changes import Changes, Record
from scalstream.messages import Message
from scalstream.sampling.reservoir import Held

Kind = Literal[
    "totals", "queue", "slice", "document", "watch", "ledger", "tally", "case", "audit", "sample"
]
Stored = TypeVar("Stored")

_DISCARDS_AT_ONCE = 300
_held_to_json = TypeAdapter(Held).serializer.to_json
_HeldRow: Any = tuple[*Held.__annotations__.values()]  # type: ignore[misc]
_ALIKE = [Held._fields.index(name) for name in ("slice", "watches")]


class Journal:
    def __init__(self, keep_state: bool) -> None:
        self.messages: list[Message] = []
        self._keep_state = keep_state
        self._touched: dict[tuple[Kind, int], object | None] = {}
        self._discarded: deque[int] = deque()

    def save(self, kind: Kind, key: int, value: object) -> None:
        """The value is stored as it stands at the next drain, however often it changes."""
        if self._keep_state:
            self._touched[kind, key] = value

    def remove(self, kind: Kind, key: int) -> None:
        self.save(kind, key, None)

    def discard(self, number: int) -> None:
        """Remove a document that no restart would take back, over the next few drains.

        A whole slice's in one commit would hold up the alerts.
        """
        # A document is saved only once, so one that is still waiting was never stored.
        if self._keep_state and self._touched.pop(("document", number), None) is None:
            self._discarded.append(number)

    def drain(self, whole: bool) -> Changes:
        touched = self._touched.items()
        saved = [
            (kind, key, _held_to_json(value) if kind == "document" else to_json(value))
            for (kind, key), value in touched
            if value is not None
        ]
        removed: list[tuple[str, int]] = [name for name, value in touched if value is None]
        waiting = len(self._discarded)
        share = max(_DISCARDS_AT_ONCE, waiting // 100) + len(saved)
        for _ in range(waiting if whole else min(waiting, share)):
            removed.append(("document", self._discarded.popleft()))
        changes = Changes(self.messages, many(Record, *zip(*saved, strict=True)), removed)
        self.messages, self._touched = [], {}
        return changes


class Archive:
    """The records that an engine starts from."""

    def __init__(self, records: Iterable[Record]) -> None:
        self._bodies: dict[str, dict[int, bytes]] = defaultdict(dict)
        self.documents: list[Held] = []
        """Oldest first. They are most of the state, so their bodies are never all in memory."""
        parse, shared = TypeAdapter(_HeldRow).validator.validate_json, dict[object, Any]()
        for kind, key, body in records:
            if kind == "document":
                row = list(parse(body))
                for place in _ALIKE:
                    row[place] = shared.setdefault(row[place], row[place])
                self.documents.append(Held._make(row))
            else:
                self._bodies[kind][key] = body
        self.documents.sort(key=attrgetter("number"))

    def take(self, kind: Kind, shape: type[Stored]) -> dict[int, Stored]:
        bodies = self._bodies.pop(kind, {})
        if not bodies:
            return {}
        adapter = TypeAdapter(shape)
        return {key: adapter.validate_json(bodies.pop(key)) for key in sorted(bodies)}
