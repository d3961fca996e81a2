"""Finds alerts by id and by campaign.

Ids and campaigns' keys are random, so in an index each new one would change another page, and cost
more than all else in a commit. They go to the search index, which writes its news in one piece.
Only a `repeated` campaign, whose alerts share their pages, has them in `alerts_by_campaign`.
"""

import sqlite3
from collections.abc import Sequence

from scalstream.refusals import NotFoundError
from scalstream.store.alerts.search import id_token, single_token

_MATCHING = (
    "alert_search CROSS JOIN alerts ON number = alert_search.rowid WHERE alert_search MATCH ?"
)


def number_if_kept(db: sqlite3.Connection, id: str) -> int | None:
    found = db.execute(f"SELECT number FROM {_MATCHING} AND id = ?", (id_token(id), id)).fetchone()
    return int(found[0]) if found else None


def number_of(db: sqlite3.Connection, id: str) -> int:
    if (number := number_if_kept(db, id)) is None:
        raise NotFoundError(
            "no alert in the inbox has this id; it may have aged out or been erased"
        )
    return number


def of_campaigns(
    db: sqlite3.Connection, keys: Sequence[int], columns: str, condition: str = "true"
) -> str:
    """A query for these campaigns' alerts, in two parts. ORDER BY and LIMIT may follow."""
    query = "SELECT rowid FROM alert_search WHERE alert_search MATCH ?"
    singles = [number for key in keys for (number,) in db.execute(query, [single_token(key)])]
    return (
        f"SELECT {columns} FROM alerts INDEXED BY alerts_by_campaign"
        f" WHERE repeated AND campaign IN ({_among(keys)}) AND {condition} UNION ALL"
        f" SELECT {columns} FROM alerts NOT INDEXED"
        f" WHERE number IN ({_among(singles)}) AND {condition}"
    )


def _among(numbers: Sequence[int]) -> str:
    return ", ".join(map(str, numbers))
