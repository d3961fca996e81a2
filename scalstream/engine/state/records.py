"""The engine's state as records. Their kinds and field names are part of the stored format."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

from pydantic import TypeAdapter
from pydantic_core import to_json

from scalstream.engine.state.archive import ArchiveChanges
from scalstream.engine.state.period_log import PeriodLog
from scalstream.messages import Message
from scalstream.sampling.sampled import StoredRow
from scalstream.sampling.tables import SampleTables
from scalstream.text.columns import from_columns

Value = TypeVar("Value")

_DELETIONS_AT_ONCE = 300


class Record(NamedTuple):
    """One item of the engine's state. A later record of the same kind and key replaces it."""

    kind: str
    key: int
    """From 0 to 2**63 - 1."""
    body: bytes
    """JSON."""


@dataclass(frozen=True)
class Changes:
    """All that has happened since the last `Engine.drain`. Store it in one transaction."""

    messages: list[Message] = field(default_factory=list)
    saved: list[Record] = field(default_factory=list)
    removed: list[tuple[str, int]] = field(default_factory=list)
    """Kinds and keys. None of them is in `saved`, and some may never have been stored."""
    periods: PeriodLog = field(default_factory=PeriodLog)
    archiving: ArchiveChanges = field(default_factory=ArchiveChanges)


class RecordTable(dict[int, Value]):
    """The records of one kind, by key. Their owner changes them through `save` and `remove`."""

    def __init__(self, values: Iterable[tuple[int, Value]]) -> None:
        super().__init__(values)
        self.changed: dict[int, Value | None] = {}

    def save(self, key: int, value: Value) -> None:
        """It is stored as it stands at the next drain, however often it changes until then."""
        self[key] = self.changed[key] = value

    def remove(self, key: int) -> None:
        del self[key]
        self.changed[key] = None


class RecordPart(dict[int, Value]):
    """One owner's fields in the small records of one kind. Each drain finds any change to them."""

    def __init__(self, shape: type[Value], values: Iterable[tuple[int, Value]]) -> None:
        super().__init__(values)
        self._shape = shape

    def __missing__(self, key: int) -> Value:
        return self.setdefault(key, self._shape())


class Records:
    """Holds every record as a value, hands each kind to its owner, and collects what changed."""

    def __init__(self, saved: Iterable[Record], keep_state: bool) -> None:
        self._keep_state = keep_state
        self._bodies: dict[str, dict[int, bytes]] = defaultdict(dict)
        self._tables: dict[str, RecordTable[Any]] = {}
        self._parts: dict[str, dict[type, RecordPart[Any]]] = defaultdict(dict)
        # Documents are most of the state, so their bodies are never all in memory.
        parse = TypeAdapter(StoredRow).validator.validate_json
        self.documents = SampleTables(keep_state)
        for kind, key, body in saved:
            if kind == "document":
                self.documents.load(parse(body))
            else:
                self._bodies[kind][key] = body
        if lost := self._bodies["watch"].keys() - self._bodies["ledger"].keys():
            raise KeyError(f"watch {min(lost)} has no ledger")
        self.documents.finish_loading()
        self.archiving = ArchiveChanges()

    def table(
        self,
        kind: Literal[
            "slice", "watch", "tally", "case", "audit", "sample", "campaign", "question", "answer"
        ],
        shape: type[Value],
    ) -> RecordTable[Value]:
        if kind not in self._tables:
            self._tables[kind] = RecordTable(_parsed(self._bodies.pop(kind, {}), shape))
        return self._tables[kind]

    def part(
        self, kind: Literal["totals", "queue", "ledger"], shape: type[Value]
    ) -> RecordPart[Value]:
        """A `ledger` is one watch's, under its number. The other two kinds have only key 0."""
        if shape not in self._parts[kind]:
            self._parts[kind][shape] = RecordPart(shape, _parsed(dict(self._bodies[kind]), shape))
        return self._parts[kind][shape]

    def drain(self, messages: list[Message], whole: bool) -> Changes:
        """Unless it is `whole`, only some documents are deleted: many would hold up the alerts."""
        changes, self.archiving = Changes(messages, archiving=self.archiving), ArchiveChanges()
        if self._keep_state:
            saved, deletions = list(self._changed_parts()), self.documents.deletions
            saved += [("document", row[0], to_json(row)) for row in self.documents.unsaved()]
            for kind, table in self._tables.items():
                for key, value in table.changed.items():
                    if value is None:
                        changes.removed.append((kind, key))
                    else:
                        saved.append((kind, key, to_json(value)))
            changes.saved.extend(from_columns(Record, *zip(*saved, strict=True)))
            waiting = len(deletions)
            share = max(_DELETIONS_AT_ONCE, waiting // 100) + len(saved)
            for _ in range(waiting if whole else min(waiting, share)):
                changes.removed.append(("document", deletions.popleft()))
        for table in self._tables.values():
            table.changed.clear()
        return changes

    def _changed_parts(self) -> Iterator[tuple[str, int, bytes]]:
        for kind, parts in self._parts.items():
            members: dict[int, list[bytes]] = defaultdict(list)
            if kind == "ledger":  # a watch is never stored without one
                members |= {key: [] for key in self._tables["watch"].changed}
            for part in parts.values():
                for key, value in part.items():
                    members[key].append(to_json(value)[1:-1])
            for key, own in members.items():
                if (body := b"{%b}" % b",".join(own)) != self._bodies[kind].get(key):
                    self._bodies[kind][key] = body
                    yield kind, key, body


def _parsed(bodies: dict[int, bytes], shape: type[Value]) -> Iterator[tuple[int, Value]]:
    """In the order of their keys. It empties `bodies` as it goes."""
    if bodies:
        parse = TypeAdapter(shape).validate_json
        yield from ((key, parse(bodies.pop(key))) for key in sorted(bodies))
