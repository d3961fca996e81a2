"""Changes alerts' states, keeps who did what, and says which labels follow from it."""

import sqlite3
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

from scalstream.messages import Alert, Verdict
from scalstream.refusals import NotFoundError, RefusedError
from scalstream.store.alerts.keys import HIGH, last_number_at
from scalstream.store.alerts.lookup import number_if_kept, number_of, of_campaigns
from scalstream.store.alerts.rows import InboxAction
from scalstream.store.alerts.table import AMONG, alert_at, listed

MOST_TRAINED = 3
"""Of one campaign's alerts that were judged together, for each kind of verdict."""
_VERDICTS: dict[str, Verdict] = {"confirmed": "relevant", "dismissed": "not_relevant"}
_OF_ACTION = "number IN (SELECT alert FROM alert_changes WHERE action = :action)"
_RECORD = "INSERT OR IGNORE INTO alert_changes SELECT number, :action, state, action, trains"

IsCurrent = Callable[[Alert], bool]
"""Whether its watch still means what it did then. Only such an alert trains."""


class AnalystVerdict(NamedTuple):
    """An analyst's present word on an alert's text."""

    alert: Alert
    analyst: str
    verdict: Verdict


class AppliedAction(NamedTuple):
    action: int | None
    changed: int
    verdicts: list[AnalystVerdict]


def apply(
    db: sqlite3.Connection, wanted: InboxAction, now: float, is_current: IsCurrent
) -> AppliedAction:
    """Raises NotFoundError, before it changes anything, if an alert is unknown."""
    named = [number_of(db, id) for id in wanted.alerts]
    action, note = _begin(db, now, wanted.analyst, wanted.state, wanted.note), wanted.note.strip()
    values = {"action": action, "state": wanted.state, "only": wanted.only, "named": listed(named)}
    among_named = "number IN (SELECT value FROM json_each(:named))"
    changes = "state IS NOT :state AND state = coalesce(:only, state)"
    taken = db.execute(f"{_RECORD} FROM alerts WHERE {among_named} AND {changes}", values).rowcount
    if wanted.campaigns:
        last = last_number_at(wanted.until.timestamp()) if wanted.until else HIGH
        columns = "number, state, action, trains"
        rest = of_campaigns(db, _campaigns(db, named), columns, f"number % {HIGH} <= {last}")
        taken += db.execute(f"{_RECORD} FROM ({rest}) WHERE {changes}", values).rowcount
    if not (taken or note):
        db.execute("DELETE FROM alert_actions WHERE number = :action", values)
        return AppliedAction(None, 0, [])
    if wanted.state is None or not taken:
        taken += db.execute(f"{_RECORD} FROM alerts WHERE {among_named}", values).rowcount
        query = "UPDATE alert_actions SET state = NULL, alerts = ? WHERE number = ?"
        db.execute(query, (taken, action))
        return AppliedAction(action, 0, [])

    db.execute("UPDATE alert_actions SET alerts = ? WHERE number = ?", (taken, action))
    before = _training(db, action)
    db.execute(
        f"UPDATE alerts SET state = :state, action = :action, trains = 0 WHERE {_OF_ACTION}", values
    )
    if wanted.state in _VERDICTS:
        _choose_for_training(db, action, wanted.state, named, is_current)
    return AppliedAction(action, taken, _verdicts(db, before | _training(db, action), is_current))


def undo(
    db: sqlite3.Connection, action: int, analyst: str, now: float, is_current: IsCurrent
) -> AppliedAction:
    """An alert that someone has changed since stays as it is."""
    query = "SELECT analyst, undone_at FROM alert_actions WHERE number = ?"
    if (found := db.execute(query, [action]).fetchone()) is None:
        raise NotFoundError("no action on a kept alert has this number")
    if found[0] is None:
        raise RefusedError("a withdrawal cannot be undone; reopen the alert")
    if found[1] is not None:
        raise RefusedError("this has been undone already")
    before, values = _training(db, action), {"action": action, "now": now, "analyst": analyst}
    earlier = "SELECT state_before, action_before, trained_before FROM alert_changes AS undone"
    changed = db.execute(
        f"UPDATE alerts SET (state, action, trains) = ({earlier} WHERE undone.action = :action"
        f" AND undone.alert = alerts.number) WHERE action = :action AND {_OF_ACTION}",
        values,
    ).rowcount
    # So that undoing a later action does not bring this one back.
    db.execute(
        f"UPDATE alert_changes SET (state_before, action_before, trained_before) = ({earlier}"
        " WHERE undone.action = :action AND undone.alert = alert_changes.alert)"
        " WHERE action_before = :action"
        " AND alert IN (SELECT alert FROM alert_changes WHERE action = :action)",
        values,
    )
    db.execute(
        "UPDATE alert_actions SET undone_at = :now, undone_by = :analyst WHERE number = :action",
        values,
    )
    return AppliedAction(action, changed, _verdicts(db, before | _training(db, action), is_current))


def withdraw(db: sqlite3.Connection, id: str, now: float) -> None:
    """What an analyst has decided about it stands, but it is never open again by an undo."""
    if number := number_if_kept(db, id):
        values = {"action": _begin(db, now, None, "withdrawn", ""), "alert": number}
        db.execute(
            "UPDATE alert_changes SET state_before = 'withdrawn', action_before = :action"
            " WHERE alert = :alert AND state_before = 'open'",
            values,
        )
        db.execute(f"{_RECORD} FROM alerts WHERE number = :alert", values)
        db.execute(
            "UPDATE alerts SET state = 'withdrawn', action = :action"
            " WHERE number = :alert AND state = 'open'",
            values,
        )


def _campaigns(db: sqlite3.Connection, numbers: list[int]) -> list[int]:
    query = f"SELECT DISTINCT campaign FROM alerts WHERE number {AMONG}"
    return [campaign for (campaign,) in db.execute(query, [listed(numbers)])]


def _begin(
    db: sqlite3.Connection, now: float, analyst: str | None, state: str | None, note: str
) -> int:
    query = "INSERT INTO alert_actions (time, analyst, state, note, alerts) VALUES (?, ?, ?, ?, 1)"
    return db.execute(query, (now, analyst, state, note.strip())).lastrowid or 0


def _choose_for_training(
    db: sqlite3.Connection, action: int, state: str, named: list[int], is_current: IsCurrent
) -> None:
    """An alert that was judged by itself always trains. Near-copies would teach one thing often."""
    chosen: list[int] = []
    for campaign in _campaigns(db, named):
        query = "SELECT number FROM alerts WHERE campaign = ? AND state = ? AND trains"
        trained = db.execute(query, (campaign, state)).fetchall()
        standing = sum(is_current(alert_at(db, number)) for (number,) in trained)
        query = of_campaigns(db, [campaign], "number, group_id", "state = ?1 AND action = ?2")
        members = db.execute(query, (state, action)).fetchall()
        # Those that the analyst had on the screen come first, then the newest; each text once.
        on_screen = set(named)
        members.sort(key=lambda member: (member[0] not in on_screen, -member[0]))
        by_text: dict[str, int] = {}
        for number, group in members:
            by_text.setdefault(group, number)
        room = 1 if len(members) == 1 else max(MOST_TRAINED - standing, 0)
        chosen += islice((n for n in by_text.values() if is_current(alert_at(db, n))), room)
    db.execute(f"UPDATE alerts SET trains = 1 WHERE number {AMONG}", [listed(chosen)])


def _training(db: sqlite3.Connection, action: int) -> set[tuple[int, str]]:
    """Those of the action's alerts that train the model, each with its analyst."""
    rows = db.execute(
        "SELECT alerts.number, analyst FROM alert_changes"
        " CROSS JOIN alerts ON alerts.number = alert"
        " CROSS JOIN alert_actions ON alert_actions.number = alerts.action"
        " WHERE alert_changes.action = ? AND trains",
        [action],
    )
    return set(rows)


def _verdicts(
    db: sqlite3.Connection, touched: set[tuple[int, str]], is_current: IsCurrent
) -> list[AnalystVerdict]:
    """Copies of a text share one label from each analyst, which stands while any of them does."""
    verdicts = []
    for number, analyst in sorted(touched):
        if not is_current(alert := alert_at(db, number)):
            continue
        copies = db.execute(
            "SELECT alerts.number, alerts.state FROM alerts INDEXED BY alerts_that_train"
            " JOIN alert_actions ON alert_actions.number = action"
            " WHERE trains AND group_id = ? AND watch = ? AND analyst = ? ORDER BY action DESC",
            (alert.group_id, alert.watch, analyst),
        ).fetchall()
        standing = (_VERDICTS[state] for copy, state in copies if is_current(alert_at(db, copy)))
        verdict: Verdict = next(standing, "retract")
        verdicts.append(AnalystVerdict(alert, analyst, verdict))
    return verdicts
