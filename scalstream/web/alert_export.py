"""Alerts as CSV, a part at a time."""

from collections.abc import Iterable, Iterator, Sequence

from scalstream.store.alerts.rows import KeptAlert
from scalstream.transport.tables.writing import Cell, as_cell, csv_parts

_COLUMNS = (
    *("id", "time", "watch", "priority", "probability", "trigger", "campaign_id"),
    *("state", "analyst", "decided_at", "note", "document_id", "text"),
)


def as_csv(parts: Iterable[Sequence[KeptAlert]], passed_on: Sequence[str]) -> Iterator[str]:
    header = [*_COLUMNS, *(f"fields.{name}" for name in passed_on)]
    return csv_parts(header, ([_cells(alert, passed_on) for alert in part] for part in parts))


def _cells(alert: KeptAlert, passed_on: Sequence[str]) -> list[Cell]:
    own = [getattr(alert, name) for name in _COLUMNS]
    return list(map(as_cell, [*own, *map(alert.fields.get, passed_on)]))
