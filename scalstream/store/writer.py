"""The one writer of the state file."""

import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import TypeVar

from scalstream.config.daemon import MOST_ALERTS
from scalstream.engine.state.records import Changes, Record
from scalstream.messages import (
    Alert,
    DeadLetter,
    Estimate,
    Event,
    LabelRequest,
    MachineRequest,
    Message,
)
from scalstream.store import changed_rows, cursors, dead_letters
from scalstream.store.alerts import table as alert_table
from scalstream.store.alerts.actions import withdraw
from scalstream.store.alerts.table import AMONG, listed
from scalstream.store.archive import StoredArchive, move_cases
from scalstream.store.bulk import insert
from scalstream.store.database import (
    WRITER_WAIT_SECONDS,
    explained,
    hold_lock,
    open_for_writing,
    temporary_files_beside,
)
from scalstream.store.periods import add_to_periods, prune_periods
from scalstream.store.replicas import is_replicated
from scalstream.store.rows import (
    Count,
    Cursor,
    Gap,
    Input,
    LabelOrigin,
    Outgoing,
    Output,
    Rejected,
    Snapshot,
    WatchEdit,
)
from scalstream.store.secret import fingerprint, secret_of

MOST_STREAM_ESTIMATES = 10_000
"""For each watch. A short window on a fast stream would otherwise fill the disk."""
_READER_WAIT_SECONDS = 5
_CHUNK_ROWS = 2000
_CHUNK_BYTES = 8 << 20

Row = TypeVar("Row")


@dataclass
class DaemonChanges:
    """The daemon's own part of a commit."""

    cursors: dict[Input, Cursor] = field(default_factory=dict)
    dead_letters: list[DeadLetter] = field(default_factory=list)
    rejected: list[Rejected] = field(default_factory=list)
    """The dead letters that are worth keeping."""
    retried: dict[int, Rejected | None] = field(default_factory=dict)
    """By place, the kept ones that were tried again: as they are now, or None if used."""
    counts: Counter[Count] = field(default_factory=Counter)
    row_texts: dict[int, int | None] = field(default_factory=dict)
    """As in `RowChanges`."""
    most_rows: int = 0
    deleted_documents: list[str] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    sent_elsewhere: list[Alert] = field(default_factory=list)
    """By screeners. They only join the inbox."""
    delivered: int = 0
    """Outbox messages up to this number have been sent."""
    watch_edits: Mapping[str, WatchEdit] | None = None
    """All of them, by name, if any has changed."""
    label_origins: dict[tuple[int, str], LabelOrigin] = field(default_factory=dict)
    """By case and label id."""


def _address(message: Message) -> tuple[Output, str]:
    """The key keeps a watch's estimates, and the alerts for one text, in order on Kafka."""
    match message:
        case Alert():
            return "alerts", message.group_id
        case MachineRequest():
            return "machine_requests", message.id
        case LabelRequest():
            return "label_requests", message.id
        case Estimate():
            return "estimates", message.watch
        case Event():
            return "events", message.watch
        case DeadLetter():
            return "dead_letters", message.id


def _with_bodies(messages: Sequence[Message]) -> list[tuple[Message, bytes]]:
    return [(message, message.__pydantic_serializer__.to_json(message)) for message in messages]


def _chunk(rows: Iterable[Row], body: Callable[[Row], bytes]) -> list[Row]:
    chunk, size = [], 0
    for row in islice(rows, _CHUNK_ROWS):
        chunk.append(row)
        size += len(body(row))
        if size >= _CHUNK_BYTES:
            break
    return chunk


class Store:
    """Holds the lock until closed. Use it from one thread. Every failure is an OSError."""

    def __init__(self, path: Path, most_alerts: int = MOST_ALERTS) -> None:
        self.path, self._most_alerts = path, most_alerts
        with ExitStack() as stack:
            stack.enter_context(hold_lock(path))
            self._db = stack.enter_context(closing(open_for_writing(path)))
            self._held = stack.pop_all()
        self.archive = StoredArchive(self._db, path)

    def close(self) -> None:
        self._held.close()

    def secret(self, configured: str | None) -> bytes:
        with self.transaction() as db:
            facts = dict(db.execute("SELECT name, value FROM facts"))
            secret = secret_of(facts, configured, self.path)
            if "fingerprint" not in facts:
                self._set_fact("fingerprint", fingerprint(secret))
                if configured is None:
                    self._set_fact("secret", secret)
        return secret

    def records(self) -> Iterator[Record]:
        with explained(self.path):
            yield from map(Record._make, self._db.execute("SELECT kind, key, body FROM records"))

    def cursor(self, input: Input, source: str) -> Cursor | None:
        with explained(self.path):
            return cursors.load(self._db, input, source)

    def counts(self) -> Counter[Count]:
        with explained(self.path):
            rows = self._db.execute("SELECT name, input, reason, total FROM counts")
            return Counter({Count(*row[:3]): row[3] for row in rows})

    def gaps(self) -> list[Gap]:
        with explained(self.path):
            return list(map(Gap._make, self._db.execute("SELECT * FROM gaps")))

    def time_reached(self) -> float | None:
        """The clock at the last snapshot."""
        with explained(self.path):
            row = self._db.execute("SELECT value FROM facts WHERE name = 'clock'").fetchone()
        return float(row[0]) if row else None

    def watch_edits(self) -> dict[str, WatchEdit]:
        with explained(self.path):
            rows = self._db.execute("SELECT name, body FROM watch_edits ORDER BY rowid")
            return {name: WatchEdit.model_validate_json(body) for name, body in rows}

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with explained(self.path), self._db as db:
            # A reader that turns writer cannot wait its turn, and Litestream also writes.
            if not db.in_transaction:
                db.execute("BEGIN IMMEDIATE")
            yield db

    def commit(self, changes: Changes, progress: DaemonChanges) -> None:
        """Store offsets, the state they produced and the messages to send: all, or nothing."""
        with self.transaction() as db:
            for kind, removed in groupby(changes.removed, itemgetter(0)):
                keys = listed(map(itemgetter(1), removed))
                db.execute(f"DELETE FROM records WHERE kind = ? AND key {AMONG}", (kind, keys))
            insert(db, "INSERT OR REPLACE INTO records", changes.saved)
            move_cases(db, changes.archiving)
            add_to_periods(db, changes.periods, time.time())
            posted = _with_bodies([*changes.messages, *progress.dead_letters])
            self._post(posted)
            self._keep_alerts(posted + _with_bodies(progress.sent_elsewhere))
            dead_letters.settle(db, progress.retried)
            if progress.rejected:
                dead_letters.add(db, progress.rejected)
            if progress.watch_edits is not None:
                db.execute("DELETE FROM watch_edits")
                edits = [(name, e.model_dump_json()) for name, e in progress.watch_edits.items()]
                db.executemany("INSERT INTO watch_edits VALUES (?, ?)", edits)
            for key, origin in progress.label_origins.items():
                row = (*key, origin.model_dump_json())
                db.execute("INSERT OR REPLACE INTO label_origins VALUES (?, ?, ?)", row)
            for input, cursor in progress.cursors.items():
                cursors.save(db, input, cursor)
            if progress.row_texts:
                changed_rows.remember(db, progress.row_texts, progress.most_rows)
            if progress.deleted_documents:
                changed_rows.add_deleted(db, progress.deleted_documents)
            for count, more in progress.counts.items():
                db.execute(
                    "INSERT INTO counts VALUES (?, ?, ?, ?) ON CONFLICT (name, input, reason)"
                    " DO UPDATE SET total = total + excluded.total",
                    (*count, more),
                )
            for gap in progress.gaps:
                db.execute("INSERT INTO gaps VALUES (?, ?, ?)", gap)
            if progress.delivered:
                db.execute("DELETE FROM outbox WHERE number <= ?", (progress.delivered,))

    def unsent(self, after: int = 0) -> list[Outgoing]:
        """The next chunk of the outbox's messages."""
        query = "SELECT number, output, key, body FROM outbox WHERE number > ? ORDER BY number"
        with explained(self.path), closing(self._db.execute(query, (after,))) as rows:
            return _chunk(map(Outgoing._make, rows), lambda message: message.body)

    def unsent_up_to(self, number: int) -> list[Outgoing]:
        query = "SELECT number, output, key, body FROM outbox WHERE number <= ?"
        with explained(self.path):
            return list(map(Outgoing._make, self._db.execute(query, (number,))))

    def dead_letters(self, after: int) -> list[tuple[int, Rejected]]:
        """The next chunk of the kept ones, each with its place."""
        with explained(self.path):
            return _chunk(dead_letters.oldest_first(self._db, after), lambda kept: kept[1].value)

    def unsent_count(self) -> int:
        # Numbers have no gaps, and this spares counting a long outbox row by row.
        query = "SELECT (SELECT max(number) FROM outbox) - (SELECT min(number) FROM outbox) + 1"
        with explained(self.path):
            return int(self._db.execute(query).fetchone()[0] or 0)

    def save_snapshot(self, snapshot: Snapshot) -> None:
        with self.transaction():
            self._set_fact("snapshot", snapshot.model_dump_json().encode())
            self._set_fact("clock", b"%f" % snapshot.engine.time.timestamp())

    def prune(self, before: float) -> None:
        """Audits are few, and dear in labels, so they stay."""
        with self.transaction() as db:
            db.execute("DELETE FROM gaps WHERE noticed < ?", (before,))
            db.execute("DELETE FROM estimates WHERE kind = 'stream' AND time < ?", (before,))
            db.execute(
                "DELETE FROM estimates WHERE rowid IN (SELECT rowid FROM ("
                " SELECT rowid, row_number() OVER (PARTITION BY watch ORDER BY rowid DESC) AS age"
                " FROM estimates WHERE kind = 'stream') WHERE age > ?)",
                (MOST_STREAM_ESTIMATES,),
            )

    def prune_alerts(self, before: float) -> None:
        with self.transaction() as db:
            alert_table.delete_older(db, before)

    def prune_periods(self, before: float) -> None:
        with self.transaction() as db:
            prune_periods(db, before)

    def wipe(self) -> None:
        """Write the file anew, so that neither it nor its log holds any deleted bytes.

        Litestream never lets go of the log, which then keeps them as its replica does.
        """
        with explained(self.path):
            with temporary_files_beside(self._db, self.path):
                self._db.execute("VACUUM")
            replicated = is_replicated(self._db)
            self._wait_for_locks(0 if replicated else _READER_WAIT_SECONDS)
            try:
                is_held = self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            finally:
                self._wait_for_locks(WRITER_WAIT_SECONDS)
            if is_held and not replicated:
                raise OSError(f"another program is reading {self.path}")

    def _wait_for_locks(self, seconds: int) -> None:
        self._db.execute(f"PRAGMA busy_timeout = {seconds * 1000}")

    def _post(self, messages: Sequence[tuple[Message, bytes]]) -> None:
        rows = [(*_address(message), body) for message, body in messages]
        estimates = [
            (message.id, message.watch, message.kind, message.time.timestamp(), body)
            for message, body in messages
            if type(message) is Estimate
        ]
        insert(self._db, "INSERT INTO outbox (output, key, body)", rows)
        if estimates:
            self._db.executemany("INSERT INTO estimates VALUES (?, ?, ?, ?, ?)", estimates)

    def _keep_alerts(self, messages: Sequence[tuple[Message, bytes]]) -> None:
        if alerts := [(message, body) for message, body in messages if type(message) is Alert]:
            alert_table.add(self._db, alerts)
        for message, _ in messages:
            if type(message) is Event and message.kind == "withdrawal" and message.alert_id:
                withdraw(self._db, message.alert_id, message.time.timestamp())
        alert_table.trim(self._db, self._most_alerts, len(alerts))

    def _set_fact(self, name: str, value: bytes) -> None:
        self._db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, value))
