"""Reads the inbox from any thread. A call sees one moment of the file, and holds up no writer."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import get_args

from pydantic import AwareDatetime

from scalstream.engine.state.context import moment
from scalstream.messages import Model
from scalstream.store.alerts.keys import campaign_key, time_of
from scalstream.store.alerts.listing import find
from scalstream.store.alerts.lookup import number_of, of_campaigns
from scalstream.store.alerts.rows import AlertFilter, AlertState, KeptAlert, PastAction
from scalstream.store.alerts.table import alert_at, newest
from scalstream.store.database import read_only

LISTED_CHARACTERS = 400
_EXPORTED_AT_ONCE = 200


class InboxRow(KeptAlert):
    """An alert in a list, where a long text is cut."""

    cut: bool
    campaign_alerts: int
    """The watch's alerts with this `campaign_id` that are in the filter's state."""


class InboxPage(Model):
    """Part of the alerts that match a filter."""

    alerts: list[InboxRow]
    next: str | None
    """The `cursor` for what follows, or null at the end. A short page need not be the last."""
    counts: dict[AlertState, int]
    """All alerts of the filter's watch and priority."""
    newest: AwareDatetime | None
    """The time of the newest alert in the whole inbox."""


class WholeAlert(KeptAlert):
    """An alert with all that has happened to it."""

    campaign_alerts: dict[AlertState, int]
    """The watch's alerts with this `campaign_id`."""
    history: list[PastAction]
    """Oldest first."""


def inbox_page(
    path: Path, wanted: AlertFilter, limit: int, cursor: int | None, grouped: bool
) -> InboxPage:
    with _one_moment(path) as db:
        numbers, following = find(db, wanted, limit, cursor, grouped)
        alerts = [_kept(db, number) for number in numbers]
        keys = [campaign_key(alert.watch, alert.campaign_id) for alert in alerts]
        sizes = {key: _campaign_size(db, key, wanted.state) for key in set(keys)}
        return InboxPage(
            alerts=[_row(alert, sizes[key]) for alert, key in zip(alerts, keys, strict=True)],
            next=None if following is None else str(following),
            counts=_counts(db, wanted),
            newest=next(map(time_of, newest(db, None, 1)), None),
        )


def whole_alert(path: Path, id: str) -> WholeAlert:
    """Raises NotFoundError."""
    with _one_moment(path) as db:
        alert = _kept(db, number := number_of(db, id))
        key = campaign_key(alert.watch, alert.campaign_id)
        sizes = {state: _campaign_size(db, key, state) for state in get_args(AlertState)}
        states = {state: size for state, size in sizes.items() if size}
        return WholeAlert(**dict(alert), campaign_alerts=states, history=_history(db, number))


def all_matching(path: Path, wanted: AlertFilter) -> Iterator[list[KeptAlert]]:
    """In parts, and at least one. The file is let go between them, or it could not be wiped."""
    cursor = None
    while True:
        with _one_moment(path) as db:
            numbers, cursor = find(db, wanted, _EXPORTED_AT_ONCE, cursor, grouped=False)
            alerts = [_kept(db, number) for number in numbers]
        yield alerts
        if cursor is None:
            return


def alerted_watches(path: Path) -> list[str]:
    """Removed ones too."""
    with read_only(path) as db:
        return [
            name for (name,) in db.execute("SELECT DISTINCT watch FROM alert_counts WHERE total")
        ]


@contextmanager
def _one_moment(path: Path) -> Iterator[sqlite3.Connection]:
    with read_only(path) as db:
        db.execute("BEGIN")
        yield db


def _campaign_size(db: sqlite3.Connection, key: int, state: str) -> int:
    query = of_campaigns(db, [key], "count(*)", "true" if state == "any" else "state = :state")
    return sum(count for (count,) in db.execute(query, {"state": state}))


def _kept(db: sqlite3.Connection, number: int) -> KeptAlert:
    state, analyst, time, note = db.execute(
        "SELECT alerts.state, analyst, time, coalesce(note, '') FROM alerts"
        " LEFT JOIN alert_actions ON alert_actions.number = action WHERE alerts.number = ?",
        [number],
    ).fetchone()
    alert = dict(alert_at(db, number))
    return KeptAlert(**alert, state=state, analyst=analyst, decided_at=_moment(time), note=note)


def _row(alert: KeptAlert, campaign_alerts: int) -> InboxRow:
    shown = dict(alert) | {"text": alert.text[:LISTED_CHARACTERS]}
    cut = len(alert.text) > LISTED_CHARACTERS
    return InboxRow(**shown, cut=cut, campaign_alerts=campaign_alerts)


def _counts(db: sqlite3.Connection, wanted: AlertFilter) -> dict[AlertState, int]:
    rows = db.execute(
        "SELECT state, sum(total) FROM alert_counts"
        " WHERE watch = coalesce(?, watch) AND high = coalesce(?, high) GROUP BY state",
        (wanted.watch, None if wanted.priority is None else wanted.priority == "high"),
    )
    return dict.fromkeys(get_args(AlertState), 0) | dict(rows)


def _history(db: sqlite3.Connection, number: int) -> list[PastAction]:
    rows = db.execute(
        "SELECT action, time, analyst, state, note, alerts, undone_at, undone_by FROM alert_changes"
        " JOIN alert_actions ON number = action WHERE alert = ? ORDER BY action",
        [number],
    )
    names = [column[0] for column in rows.description]
    return [PastAction.model_validate(dict(zip(names, row, strict=True))) for row in rows]


def _moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else moment(seconds)
