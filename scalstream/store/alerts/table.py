"""Adds alerts, and deletes them by age, by count or on request."""

import json
import sqlite3
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from functools import cache
from itertools import islice

from pydantic_core import from_json

from scalstream.messages import Alert
from scalstream.refusals import NotFoundError
from scalstream.store.alerts.keys import HIGH, PLACE_BITS, campaign_key, first_number_at
from scalstream.store.alerts.search import entry
from scalstream.store.bulk import insert

RECENT_ALERTS = 200
"""So many of each watch's newest stay, however many alerts the other watches have."""
AMONG = "IN (SELECT value FROM json_each(?))"
_DELETED_AT_ONCE = 2000


def listed(values: Iterable[str | int]) -> str:
    """The parameter for AMONG."""
    return json.dumps(list(values))


def add(db: sqlite3.Connection, alerts: Sequence[tuple[Alert, bytes]]) -> None:
    """Each comes with its JSON. One whose id is here already is a repeat, and is left out."""
    ids = listed(alert.id for alert, _ in alerts)
    seen = {id for (id,) in db.execute(f"SELECT id FROM alerts WHERE id {AMONG}", [ids])}
    following: dict[int, int] = {}
    first_at = cache(lambda time: first_number_at(time.timestamp()))
    new: dict[int, tuple[Alert, bytes]] = {}
    for alert, body in alerts:
        if alert.id not in seen:
            seen.add(alert.id)
            first = first_at(alert.time)
            number = following.get(first) or _first_free(db, first)
            following[first] = number + 1
            new[number + HIGH * (alert.priority == "high")] = alert, body
    # In order, or the search index would write a segment at each step back.
    rows = [(number, *new[number]) for number in sorted(new)]
    keys = [campaign_key(alert.watch, alert.campaign_id) for _, alert, _ in rows]
    keyed = list(zip(rows, keys, strict=True))
    insert(
        db,
        "INSERT INTO alerts (number, id, watch, campaign, group_id, document_id)",
        [(n, a.id, a.watch, key, a.group_id, a.document_id) for (n, a, _), key in keyed],
    )
    insert(db, "INSERT INTO alert_bodies", [(number, body) for number, _, body in rows])
    # One by one, since a statement of many rows makes the index write a segment.
    db.executemany(
        "INSERT INTO alert_search (rowid, text, about) VALUES (?, ?, ?)",
        [(number, *entry(vars(alert), key)) for (number, alert, _), key in keyed],
    )
    for _, alert, _ in rows:
        if alert.trigger == "machine":
            _replace_low_one(db, alert)


def _replace_low_one(db: sqlite3.Connection, raised: Alert) -> None:
    """The alert that it raises goes, unless someone has acted on it."""
    low = db.execute(
        "SELECT number FROM alerts INDEXED BY alerts_by_campaign"
        " WHERE campaign = ? AND state = 'open' AND group_id = ? AND document_id = ? AND number < ?"
        " AND NOT EXISTS (SELECT 1 FROM alert_changes WHERE alert = number)"
        " ORDER BY number LIMIT 1",
        (campaign_key(raised.watch, raised.campaign_id), raised.group_id, raised.document_id, HIGH),
    )
    _delete(db, [number for (number,) in low])


def newest(db: sqlite3.Connection, watch: str | None, limit: int) -> list[int]:
    """Their numbers, newest first, whatever their priority."""
    own = "" if watch is None else "AND watch = :watch"
    query = (
        f"SELECT number FROM alerts WHERE number BETWEEN :first AND :first + {HIGH - 1} {own}"
        " ORDER BY number DESC LIMIT :limit"
    )
    found = [
        number
        for first in (0, HIGH)
        for (number,) in db.execute(query, {"first": first, "watch": watch, "limit": limit})
    ]
    return sorted(found, key=lambda number: -(number % HIGH))[:limit]


def number_of(db: sqlite3.Connection, id: str) -> int:
    if (found := db.execute("SELECT number FROM alerts WHERE id = ?", [id]).fetchone()) is None:
        raise NotFoundError(
            "no alert in the inbox has this id; it may have aged out or been erased"
        )
    return int(found[0])


def alert_at(db: sqlite3.Connection, number: int) -> Alert:
    (body,) = db.execute("SELECT body FROM alert_bodies WHERE number = ?", [number]).fetchone()
    return Alert.model_validate_json(body)


def trim(db: sqlite3.Connection, most: int, added: int) -> None:
    """The oldest low-priority ones go first. A great excess goes over several commits."""
    (total,) = db.execute("SELECT coalesce(sum(total), 0) FROM alert_counts").fetchone()
    if total <= most:
        return
    spared = cache(lambda watch: set(newest(db, watch, RECENT_ALERTS)))
    with closing(db.execute("SELECT number, watch FROM alerts ORDER BY number")) as rows:
        oldest = (number for number, watch in rows if number not in spared(watch))
        excess = list(islice(oldest, min(total - most, added + _DELETED_AT_ONCE)))
    _delete(db, excess)


def delete_older(db: sqlite3.Connection, before: float) -> None:
    _delete(db, _older(db, before))


def erase_older(db: sqlite3.Connection, before: float) -> int:
    return _erase(db, _older(db, before))


def texts_named(db: sqlite3.Connection, document_ids: Collection[str]) -> set[int]:
    """The fingerprints of the alerts for these documents."""
    rows = db.execute("SELECT group_id, document_id FROM alerts") if document_ids else ()
    return {int(group, 16) for group, document_id in rows if document_id in document_ids}


def erase(db: sqlite3.Connection, fingerprints: Collection[int]) -> int:
    groups = listed(f"{fingerprint:016x}" for fingerprint in fingerprints)
    query = f"SELECT number FROM alerts WHERE group_id {AMONG} ORDER BY number"
    return _erase(db, [number for (number,) in db.execute(query, [groups])])


def _older(db: sqlite3.Connection, before: float) -> list[int]:
    end = first_number_at(before)
    query = "SELECT number FROM alerts WHERE number >= ? AND number < ? ORDER BY number"
    return [number for first in (0, HIGH) for (number,) in db.execute(query, (first, first + end))]


def _erase(db: sqlite3.Connection, numbers: Sequence[int]) -> int:
    """With every note on them, even one that other alerts share, since it may quote its alert."""
    db.execute(
        "UPDATE alert_actions SET note = ''"
        f" WHERE number IN (SELECT action FROM alert_changes WHERE alert {AMONG})",
        [listed(numbers)],
    )
    _delete(db, numbers)
    # Until this, the index holds the words of deleted alerts, only marked as deleted.
    db.execute("INSERT INTO alert_search (alert_search) VALUES ('optimize')")
    return len(numbers)


def _first_free(db: sqlite3.Connection, first: int) -> int:
    """Both priorities share a millisecond's places, so that their order of arrival is kept."""
    query = "SELECT max(number) - ?1 + 1 FROM alerts WHERE number >= ?1 AND number < ?1 + ?2"
    used = [db.execute(query, (at, 1 << PLACE_BITS)).fetchone()[0] for at in (first, first + HIGH)]
    return first + max(int(places or 0) for places in used)


def _delete(db: sqlite3.Connection, numbers: Sequence[int]) -> None:
    for start in range(0, len(numbers), _DELETED_AT_ONCE):
        some = listed(numbers[start : start + _DELETED_AT_ONCE])
        rows = db.execute(
            "SELECT number, campaign, body FROM alerts CROSS JOIN alert_bodies USING (number)"
            f" WHERE number {AMONG} ORDER BY number",
            [some],
        )
        db.executemany(
            "INSERT INTO alert_search (alert_search, rowid, text, about)"
            " VALUES ('delete', ?, ?, ?)",
            [(number, *entry(from_json(body), campaign)) for number, campaign, body in rows],
        )
        query = f"SELECT DISTINCT action FROM alert_changes WHERE alert {AMONG}"
        actions = db.execute(query, [some]).fetchall()
        db.execute(f"DELETE FROM alerts WHERE number {AMONG}", [some])
        db.executemany(
            "DELETE FROM alert_actions WHERE number = ?1"
            " AND NOT EXISTS (SELECT 1 FROM alert_changes WHERE action = ?1)",
            actions,
        )
