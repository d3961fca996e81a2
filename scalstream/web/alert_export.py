"""Alerts as CSV, a part at a time."""

import io
import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from scalstream.store.alerts.rows import KeptAlert
from scalstream.transport.tables.writing import Cell, write_rows

_COLUMNS = (
    *("id", "time", "watch", "priority", "probability", "trigger", "campaign_id"),
    *("state", "analyst", "decided_at", "note", "document_id", "text"),
)


def as_csv(parts: Iterable[Sequence[KeptAlert]], passed_on: Sequence[str]) -> Iterator[str]:
    """The byte-order mark tells Excel that it is UTF-8."""
    yield "\ufeff" + _lines([[*_COLUMNS, *(f"fields.{name}" for name in passed_on)]])
    for alerts in parts:
        yield _lines(_cells(alert, passed_on) for alert in alerts)


def _cells(alert: KeptAlert, passed_on: Sequence[str]) -> list[Cell]:
    own = [getattr(alert, name) for name in _COLUMNS]
    return list(map(_cell, [*own, *map(alert.fields.get, passed_on)]))


def _cell(value: object) -> Cell:
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    if isinstance(value, str | int | float | None) and not isinstance(value, bool):
        return value
    return json.dumps(value, ensure_ascii=False)


def _lines(rows: Iterable[Sequence[Cell]]) -> str:
    write_rows(buffer := io.StringIO(), rows)
    return buffer.getvalue()
