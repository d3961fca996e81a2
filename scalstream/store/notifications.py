"""The outbox of notifications, and what is kept about each destination.

It is apart from the outbox of messages, which is one queue: there a dead receiver would hold up
Kafka.
"""

import sqlite3
from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

from pydantic import BaseModel

from scalstream.messages import Alert, Notification

# Part of the step to format 2, and so never changed once that is released.
NOTIFICATION_TABLES = """
    CREATE TABLE notifications (
        number INTEGER PRIMARY KEY AUTOINCREMENT, destination TEXT NOT NULL, lane TEXT NOT NULL,
        time REAL NOT NULL, group_id TEXT, document_id TEXT, body TEXT NOT NULL
    );
    CREATE INDEX notifications_by_destination ON notifications (destination, lane, time);
    CREATE TABLE destinations (name TEXT PRIMARY KEY, body TEXT NOT NULL);
"""

Lane = Literal["alerts", "withdrawals", "events", "summaries"]
"""Each is limited by itself, so that a flood of one hides none of another."""
_LANES: dict[str, Lane] = {"alert": "alerts", "withdrawal": "withdrawals", "summary": "summaries"}


class DestinationState(BaseModel):
    """A destination's use of its limit, and its running totals."""

    period_start: float = 0
    used: dict[Lane, int] = {}
    """What was waiting when the period began, and what has been added since."""
    unreported: dict[str, dict[str, int]] = {}
    """By watch and kind, what was folded and is in no summary yet."""
    unreported_span: tuple[float, float] | None = None
    """The times of the first and the last of those."""
    sent: int = 0
    folded: int = 0
    failures: int = 0


class Backlog(NamedTuple):
    """What waits for one destination."""

    by_lane: dict[Lane, int]
    oldest: float | None


class Waiting(NamedTuple):
    destination: str
    notification: Notification


def lane_of(kind: str) -> Lane:
    return _LANES.get(kind, "events")


def states(db: sqlite3.Connection) -> dict[str, DestinationState]:
    rows = db.execute("SELECT name, body FROM destinations")
    return {name: DestinationState.model_validate_json(body) for name, body in rows}


def save_state(db: sqlite3.Connection, name: str, state: DestinationState) -> None:
    db.execute("INSERT OR REPLACE INTO destinations VALUES (?, ?)", (name, state.model_dump_json()))


def add(db: sqlite3.Connection, destination: str, notification: Notification, now: float) -> None:
    data = notification.data
    about = (data.group_id, data.document_id) if isinstance(data, Alert) else (None, None)
    db.execute(
        "INSERT INTO notifications VALUES (NULL, ?, ?, ?, ?, ?, ?)",
        (destination, lane_of(notification.type), now, *about, notification.model_dump_json()),
    )


def remove(db: sqlite3.Connection, numbers: Iterable[int]) -> None:
    db.executemany("DELETE FROM notifications WHERE number = ?", zip(numbers))


def remove_destination(db: sqlite3.Connection, name: str) -> int:
    """Returns how many notifications were waiting for it."""
    db.execute("DELETE FROM destinations WHERE name = ?", (name,))
    return db.execute("DELETE FROM notifications WHERE destination = ?", (name,)).rowcount


def backlog(db: sqlite3.Connection, destination: str) -> Backlog:
    rows = db.execute(
        "SELECT lane, count(*), min(time) FROM notifications WHERE destination = ? GROUP BY lane",
        (destination,),
    ).fetchall()
    oldest = min((time for _, _, time in rows), default=None)
    return Backlog({lane: count for lane, count, _ in rows}, oldest)


def waiting_for(db: sqlite3.Connection, destination: str) -> list[int]:
    """Oldest first."""
    query = "SELECT number FROM notifications WHERE destination = ? ORDER BY number"
    return [number for (number,) in db.execute(query, (destination,))]


def read(db: sqlite3.Connection, number: int) -> Waiting | None:
    query = "SELECT destination, body FROM notifications WHERE number = ?"
    row = db.execute(query, (number,)).fetchone()
    return Waiting(row[0], Notification.model_validate_json(row[1])) if row else None


def added_before(db: sqlite3.Connection, time: float, lane: Lane | None = None) -> list[int]:
    query = "SELECT number FROM notifications WHERE time < ? AND lane = coalesce(?, lane)"
    return [number for (number,) in db.execute(query, (time, lane))]


def texts_named(db: sqlite3.Connection, ids: Collection[str]) -> set[int]:
    """The fingerprints of the waiting alerts that have one of these document ids."""
    rows = db.execute("SELECT group_id, document_id FROM notifications WHERE lane = 'alerts'")
    return {int(group, 16) for group, name in rows if name in ids}


def about_texts(db: sqlite3.Connection, fingerprints: Collection[int]) -> list[int]:
    rows = db.execute("SELECT number, group_id FROM notifications WHERE lane = 'alerts'")
    return [number for number, group in rows if int(group, 16) in fingerprints]
