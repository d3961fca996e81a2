"""The engine's records as values, for the few changes that are made behind its back."""

import sqlite3
from collections.abc import Iterator
from typing import TypeVar

from pydantic import TypeAdapter
from pydantic_core import to_json

from scalstream.engine.context import Totals
from scalstream.engine.journal import Kind
from scalstream.engine.watcher import Ledger
from scalstream.review.calendar import DAY
from scalstream.review.cases import Case
from scalstream.sampling.window import Slice

Stored = TypeVar("Stored")


def each(db: sqlite3.Connection, kind: Kind, shape: type[Stored]) -> Iterator[tuple[int, Stored]]:
    """With its key. It may be saved before the next is taken."""
    adapter = TypeAdapter(shape)
    for key, body in db.execute("SELECT key, body FROM records WHERE kind = ?", (kind,)):
        yield key, adapter.validate_json(body)


def save(db: sqlite3.Connection, kind: Kind, key: int, value: object) -> None:
    query = "UPDATE records SET body = ? WHERE kind = ? AND key = ?"
    db.execute(query, (to_json(value), kind, key))


def turn_back(db: sqlite3.Connection, now: float, seconds: float) -> None:
    """After the clock went back by so much, date what lies in its future to the present.

    Otherwise every arrival would be too old for the window until the clock had caught up.
    """
    for key, piece in each(db, "slice", Slice):
        piece.earliest, piece.latest = min(piece.earliest, now), min(piece.latest, now)
        save(db, "slice", key, piece)
    for key, totals in each(db, "totals", Totals):
        counted = totals.arrivals_by_hour.items()
        totals.arrivals_by_hour = {hour: count for hour, count in counted if hour * 3600 <= now}
        save(db, "totals", key, totals)
    for key, ledger in each(db, "ledger", Ledger):
        ledger.alert_day = min(ledger.alert_day, int(now // DAY))
        if ledger.audited_at:
            ledger.audited_at = min(ledger.audited_at[0], now), ledger.audited_at[1]
        save(db, "ledger", key, ledger)
    for key, case in each(db, "case", Case):
        if pending := [request for request in case.requests if request.pending]:
            for request in pending:
                request.expires -= seconds
                request.leased_until = max(request.leased_until - seconds, 0)
            save(db, "case", key, case)
