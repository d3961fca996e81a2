"""Finds the alerts that match a filter, a page at a time: high priority first, then the newest."""

import sqlite3
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from scalstream.store.alerts import search
from scalstream.store.alerts.keys import HIGH, campaign_key, first_number_at, last_number_at
from scalstream.store.alerts.lookup import of_campaigns
from scalstream.store.alerts.rows import AlertFilter

MOST_EXAMINED = 30_000
"""Matches of a search, for one page. This bounds a page's time, whatever the filter."""
_FIRST_CHUNK, _LARGEST_CHUNK = 128, 4096
_MOST_PASSED_OVER = 100
_LAST = 2 * HIGH - 1


class FoundAlerts(NamedTuple):
    numbers: list[int]
    following: int | None
    """Where the next page starts. None at the end."""


class _Matching(NamedTuple):
    number: int
    campaign: int
    is_in_state: bool


def find(
    db: sqlite3.Connection, wanted: AlertFilter, limit: int, start: int | None, grouped: bool
) -> FoundAlerts:
    """With `grouped`, a campaign is stood for by its first match. Raises RefusedError."""
    query, start = _AlertQuery(db, wanted), _LAST if start is None else start
    numbers: list[int] = []
    seen: set[int] = set()
    repeated: set[int] = set()
    for examined, (number, campaign, is_in_state) in enumerate(query.scan(start, repeated)):
        if examined >= MOST_EXAMINED:
            return FoundAlerts(numbers, number)
        if not is_in_state:
            continue
        if campaign in seen:
            if len(repeated) < _MOST_PASSED_OVER:
                repeated.add(campaign)
            continue
        if grouped:
            seen.add(campaign)
            if query.has_match_above(campaign, start):  # so it was on an earlier page
                continue
        if len(numbers) == limit:
            return FoundAlerts(numbers, number)
        numbers.append(number)
    return FoundAlerts(numbers, None)


class _AlertQuery:
    """A filter as SQL. Words and fields go through the search index, and all else goes round it."""

    def __init__(self, db: sqlite3.Connection, wanted: AlertFilter) -> None:
        self._db, self._watch = db, wanted.watch
        self._state = None if wanted.state == "any" else wanted.state
        first = first_number_at(wanted.since.timestamp()) if wanted.since else 0
        last = last_number_at(wanted.until.timestamp()) if wanted.until else HIGH - 1
        bases = {"high": [HIGH], "low": [0], None: [HIGH, 0]}[wanted.priority]
        self._ranges = [(base + first, base + last) for base in bases]
        self._campaigns = None if wanted.campaign is None else self._keys_of(wanted.campaign)
        self._terms, self._unwanted = search.terms(wanted.q)
        self._terms += [search.field_token(*each.split("=", 1)) for each in wanted.field]
        if self._terms and wanted.watch is not None:
            self._terms.append(search.watch_token(wanted.watch))

    def scan(self, start: int, passed_over: set[int]) -> Iterator[_Matching]:
        """From `start` down. The caller may add to the campaigns that are passed over meanwhile."""
        size = _FIRST_CHUNK
        for low, high in self._ranges if self._campaigns != [] else ():
            high = min(high, start)
            while chunk := self._chunk(low, high, self._campaigns, passed_over, size):
                yield from chunk
                if len(chunk) < size:
                    break
                high, size = chunk[-1].number - 1, min(2 * size, _LARGEST_CHUNK)

    def has_match_above(self, campaign: int, start: int) -> bool:
        for low, high in self._ranges:
            low = max(low, start + 1)
            if low > high or not self._plain(low, high, [campaign], set(), 1):
                continue
            while chunk := self._chunk(low, high, [campaign], set(), _FIRST_CHUNK):
                if any(each.is_in_state for each in chunk):
                    return True
                high = chunk[-1].number - 1
        return False

    def _keys_of(self, campaign_id: str) -> list[int]:
        watches = self._db.execute("SELECT DISTINCT watch FROM alert_counts WHERE total")
        return [campaign_key(w, campaign_id) for (w,) in watches if self._watch in (None, w)]

    def _chunk(
        self, low: int, high: int, only: Sequence[int] | None, passed_over: set[int], size: int
    ) -> list[_Matching]:
        if not self._terms:
            return self._plain(low, high, only, passed_over, size)
        if self._state:  # the index knows no states, so leap to where the next in this one is
            if not (nearest := self._plain(low, high, only, passed_over, 1)):
                return []
            high = nearest[0].number
        wanted = [*self._terms, *([_any_of(only)] if only else [])]
        unwanted = [*self._unwanted, *([_any_of(list(passed_over))] if passed_over else [])]
        rows = self._db.execute(
            "SELECT number, campaign, state = coalesce(?, state) FROM alert_search"
            " CROSS JOIN alerts ON number = alert_search.rowid WHERE alert_search MATCH ?"
            " AND alert_search.rowid BETWEEN ? AND ? ORDER BY alert_search.rowid DESC LIMIT ?",
            (self._state, " NOT ".join([f"({' AND '.join(wanted)})", *unwanted]), low, high, size),
        )
        return list(map(_Matching._make, rows))

    def _plain(
        self, low: int, high: int, only: Sequence[int] | None, passed_over: set[int], size: int
    ) -> list[_Matching]:
        """Without the words and fields. Indexes are named, since the file keeps no statistics."""
        index, conditions = "NOT INDEXED", ["number BETWEEN :low AND :high"]
        if self._watch is not None and not only:
            index = "INDEXED BY alerts_by_watch"
            conditions.append("watch = :watch")
        if self._state:
            index = "INDEXED BY alerts_by_state"
            conditions.append("state = :state")
        if passed_over:
            conditions.append(f"campaign NOT IN ({', '.join(map(str, passed_over))})")
        columns, condition = "number, campaign, true", " AND ".join(conditions)
        query = f"SELECT {columns} FROM alerts {index} WHERE {condition}"
        if only:
            query = of_campaigns(self._db, only, columns, condition)
        rows = self._db.execute(
            f"{query} ORDER BY number DESC LIMIT :size",
            {"low": low, "high": high, "watch": self._watch, "state": self._state, "size": size},
        )
        return list(map(_Matching._make, rows))


def _any_of(campaigns: Sequence[int]) -> str:
    tokens = *map(search.token, campaigns), *map(search.single_token, campaigns)
    return f"({' OR '.join(tokens)})"
