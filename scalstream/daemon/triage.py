"""An analyst's action on alerts: the states and the labels that follow change in one commit."""

import sqlite3
from collections.abc import Callable

from scalstream.daemon.stored_engine import StoredEngine
from scalstream.messages import Label
from scalstream.store.alerts import actions
from scalstream.store.alerts.rows import ActionResult, InboxAction


def act(stored: StoredEngine, wanted: InboxAction, now: float) -> ActionResult:
    return _commit(stored, lambda db: actions.apply(db, wanted, now, _is_current(stored)), now)


def undo(stored: StoredEngine, action: int, analyst: str, now: float) -> ActionResult:
    return _commit(
        stored, lambda db: actions.undo(db, action, analyst, now, _is_current(stored)), now
    )


def _is_current(stored: StoredEngine) -> actions.IsCurrent:
    return lambda alert: stored.engine.still_means(alert.watch, alert.watch_revision)


def _commit(
    stored: StoredEngine, change: Callable[[sqlite3.Connection], actions.AppliedAction], now: float
) -> ActionResult:
    # One transaction: the engine's commit ends it.
    with stored.store.transaction() as db:
        applied = change(db)
        # With its text a label is volunteered, so it answers no request and is in no estimate.
        labels = [
            Label(
                watch=alert.watch,
                document_id=alert.document_id,
                text=alert.text,
                verdict=verdict,
                reviewer=analyst,
            )
            for alert, analyst, verdict in applied.verdicts
        ]
        for label in labels:
            stored.engine.label(label, now)
        stored.commit()
    trained = sum(label.verdict != "retract" for label in labels)
    return ActionResult(action=applied.action, changed=applied.changed, trained=trained)
