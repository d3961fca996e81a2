"""Which watches have periods on record, and for which days."""

from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from scalstream.config.engine import Watch
from scalstream.engine.watches.registry import Definition
from scalstream.periods.calendar import LocalTime
from scalstream.periods.dates import Days
from scalstream.refusals import no_such_watch
from scalstream.store.database import format_of, read_only
from scalstream.store.periods import has_periods, hours_on_record
from scalstream.store.reader import must_exist

_HOUR = 3600


class RecordedWatch(NamedTuple):
    """One definition of a watch, with its first and last hours on record."""

    number: int
    settings: Watch
    retired: bool
    first_hour: int
    last_hour: int

    def days_within(self, days: Days, time: LocalTime) -> Days | None:
        first, last = time.day_of(self.first_hour), time.day_of(self.last_hour)
        shared = Days(max(days.first, first), min(days.last, last))
        return shared if shared.first <= shared.last else None

    def spans(self, days: Days, time: LocalTime) -> bool:
        """Whether its record runs from their start to their end."""
        start, end = time.bounds(days)
        return self.first_hour <= start and self.last_hour >= end - _HOUR


def recorded_watches(state: Path, name: str | None) -> list[RecordedWatch]:
    """All, or each definition of the one that is named. Removed and redefined ones come last."""
    with read_only(must_exist(state)) as db:
        db.execute("BEGIN")
        format_of(db, state)
        parse = TypeAdapter(Definition).validate_json
        rows = db.execute("SELECT key, body FROM records WHERE kind = 'watch' ORDER BY key")
        definitions = {number: parse(body) for number, body in rows}
        wanted = {n: each for n, each in definitions.items() if name in (None, each.watch.name)}
        if name is not None and not wanted:
            raise no_such_watch(name)
        found = [
            RecordedWatch(number, each.watch, each.retired, *hours)
            for number, each in wanted.items()
            if has_periods(db) and (hours := hours_on_record(db, number))
        ]
    return sorted(found, key=lambda watch: watch.retired)


def nothing_on_record(
    watches: list[RecordedWatch], time: LocalTime, asked: str = "those days"
) -> str:
    if not watches:
        return "No period is on record yet. They begin with the next document that is read."
    first = time.day_of(min(watch.first_hour for watch in watches))
    last = time.day_of(max(watch.last_hour for watch in watches))
    return f"Nothing is on record for {asked}. The record runs from {first} to {last}."
