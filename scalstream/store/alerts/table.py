"""Adds alerts, and deletes them by age, by count or on request."""

import json
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from functools import cache
from itertools import islice
from typing import Any

from pydantic_core import from_json

from scalstream.messages import Alert
from scalstream.store.alerts.keys import HIGH, PLACE_BITS, campaign_key, first_number_at
from scalstream.store.alerts.lookup import number_if_kept, of_campaigns
from scalstream.store.alerts.search import entry
from scalstream.store.bulk import insert

RECENT_ALERTS = 200
"""So many of each watch's newest stay, however many alerts the other watches have."""
AMONG = "IN (SELECT value FROM json_each(?))"
_DELETED_AT_ONCE = 2000
_RECENT = 500
"""Of each priority. A campaign with an alert among them is `repeated`."""


def listed(values: Iterable[str | int]) -> str:
    """The parameter for AMONG."""
    return json.dumps(list(values))


def add(db: sqlite3.Connection, alerts: Sequence[tuple[Alert, bytes]]) -> None:
    """Each comes with its JSON. A repeat is left out."""
    query = "SELECT id, campaign FROM alerts WHERE number <= ? ORDER BY number DESC LIMIT ?"
    recent = dict(row for top in (HIGH, 2 * HIGH - 1) for row in db.execute(query, (top, _RECENT)))
    campaigns, first_at = set(recent.values()), cache(lambda at: first_number_at(at.timestamp()))
    following: dict[int, int] = {}
    new: dict[int, tuple[dict[str, Any], int, bool, bytes]] = {}
    for alert, body in alerts:
        own = vars(alert)
        # An alert by score is made once, in the commit that counts its arrival.
        if own["id"] in recent or (own["trigger"] != "score" and number_if_kept(db, own["id"])):
            continue
        first, key = first_at(own["time"]), campaign_key(own["watch"], own["campaign_id"])
        number = following.get(first) or _first_free(db, first)
        following[first], recent[own["id"]] = number + 1, key
        repeated = key in campaigns or own["campaign_id"] != own["group_id"]
        campaigns.add(key)
        new[number + HIGH * (own["priority"] == "high")] = own, key, repeated, body
    # In order, or the search index would write a segment at each step back.
    rows = sorted(new.items())
    insert(
        db,
        "INSERT INTO alerts (number, id, watch, campaign, group_id, document_id, repeated)",
        [
            (
                number,
                own["id"],
                own["watch"],
                key,
                own["group_id"],
                own["document_id"],
                int(repeated),
            )
            for number, (own, key, repeated, _) in rows
        ],
    )
    insert(db, "INSERT INTO alert_bodies", [(number, row[3]) for number, row in rows])
    _count(db, Counter((row[0]["watch"], "open", number // HIGH) for number, row in rows), 1)
    # One by one, since a statement of many rows makes the index write a segment.
    db.executemany(
        "INSERT INTO alert_search (rowid, text, about) VALUES (?, ?, ?)",
        [(number, *entry(own, key, repeated)) for number, (own, key, repeated, _) in rows],
    )
    for _, (own, key, _, _) in rows:
        if own["trigger"] == "machine":
            _replace_low_one(db, own, key)


def _replace_low_one(db: sqlite3.Connection, raised: dict[str, Any], campaign: int) -> None:
    """The alert that it raises goes, unless someone has acted on it."""
    is_it = (
        "state = 'open' AND group_id = :group_id AND document_id = :document_id"
        f" AND number < {HIGH} AND NOT EXISTS (SELECT 1 FROM alert_changes WHERE alert = number)"
    )
    low = db.execute(f"{of_campaigns(db, [campaign], 'number', is_it)} ORDER BY 1 LIMIT 1", raised)
    _delete(db, [number for (number,) in low])


def _count(db: sqlite3.Connection, alerts: Counter[tuple[str, str, int]], sign: int) -> None:
    """By watch, state and priority."""
    db.executemany(
        "INSERT INTO alert_counts VALUES (?, ?, ?, ?)"
        " ON CONFLICT (watch, state, high) DO UPDATE SET total = total + excluded.total",
        [(*kind, sign * count) for kind, count in alerts.items()],
    )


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
            "SELECT number, campaign, repeated, body, watch, state"
            f" FROM alerts CROSS JOIN alert_bodies USING (number) WHERE number {AMONG} ORDER BY 1",
            [some],
        ).fetchall()
        _count(db, Counter((row[4], row[5], row[0] // HIGH) for row in rows), -1)
        db.executemany(
            "INSERT INTO alert_search (alert_search, rowid, text, about)"
            " VALUES ('delete', ?, ?, ?)",
            [(row[0], *entry(from_json(row[3], cache_strings="keys"), *row[1:3])) for row in rows],
        )
        query = f"SELECT DISTINCT action FROM alert_changes WHERE alert {AMONG}"
        if actions := db.execute(query, [some]).fetchall():
            db.execute(f"DELETE FROM alert_changes WHERE alert {AMONG}", [some])
        db.execute(f"DELETE FROM alerts WHERE number {AMONG}", [some])
        db.execute(f"DELETE FROM alert_bodies WHERE number {AMONG}", [some])
        db.executemany(
            "DELETE FROM alert_actions WHERE number = ?1"
            " AND NOT EXISTS (SELECT 1 FROM alert_changes WHERE action = ?1)",
            actions,
        )
