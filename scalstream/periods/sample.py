"""The sample as CSV: a row for each text that people were asked about, by hour and decision."""

from collections.abc import Iterator
from pathlib import Path

from scalstream.engine.erasure import is_blank
from scalstream.engine.labelling.cases import majority
from scalstream.engine.screening.segments import ByWeight
from scalstream.engine.state.period_log import CaseOutcome, TimedSighting
from scalstream.estimation.cells import was_alerted, was_high
from scalstream.estimation.evidence import Outcome
from scalstream.periods.calendar import LocalTime
from scalstream.periods.dates import Days, holding
from scalstream.periods.record import RecordedWatch, nothing_on_record, recorded_watches
from scalstream.refusals import RefusedError
from scalstream.store.database import read_only
from scalstream.store.periods import (
    copies_and_chance,
    documents_between,
    sampled_document,
    sampled_field_names,
    stored_sample,
)
from scalstream.text.document import Document
from scalstream.transport.tables.writing import Cell, as_cell

_COLUMNS = (
    *("watch", "definition", "population", "day", "hour", "text_number", "copies", "chance"),
    *("draw_chance", "score", "alerted", "priority", "relevant", "opinions"),
    *("machine", "weight", "document_id", "text"),
)


class SampleExport:
    """It reads a day at a time, so that memory stays small and the file is never held for long."""

    def __init__(
        self, state: Path, weight: str | None, watch: str | None, days: Days, time: LocalTime
    ) -> None:
        """`weight` is the setting."""
        self._weight = ByWeight(weight) if weight else None
        self._state, self._time = state, time
        recorded = recorded_watches(state, watch)
        self._watches = [(w, own) for w in recorded if (own := w.days_within(days, time))]
        if not self._watches:
            raise RefusedError(nothing_on_record(recorded, time))
        with read_only(state) as db:
            self._fields = sampled_field_names(db, [w.number for w, _ in self._watches])

    @property
    def header(self) -> list[str]:
        return [*_COLUMNS, *(f"fields.{name}" for name in self._fields)]

    def parts(self) -> Iterator[list[list[Cell]]]:
        for watch, days in self._watches:
            with read_only(self._state) as db:
                population = documents_between(db, watch.number, *self._time.bounds(days))
            for later in range((days.last - days.first).days + 1):
                yield self._rows(watch, population, holding(days.first, "day", later))

    def _rows(self, watch: RecordedWatch, population: int, day: Days) -> list[list[Cell]]:
        opening: list[Cell] = [watch.settings.name, watch.settings.definition, population]
        rows = []
        with read_only(self._state) as db:
            db.execute("BEGIN")
            for seen, outcome in stored_sample(db, watch.number, *self._time.bounds(day)):
                document = sampled_document(db, seen.case)
                cells = self._cells(seen, outcome, document, *copies_and_chance(db, seen.case))
                rows.append(opening + cells)
        return rows

    def _cells(
        self,
        seen: TimedSighting,
        outcome: CaseOutcome,
        document: Document,
        all_copies: float,
        draw_chance: float | None,
    ) -> list[Cell]:
        hour, erased = self._time.moment(seen.hour), is_blank(document)
        verdict, fields = (
            majority(outcome.votes),
            (document.attributes or {}) | (document.fields or {}),
        )
        # Any copy could have been drawn. Those of a text that was known already were all counted.
        chance = draw_chance or 1.0
        if all_copies > 1:
            chance = 1 - (1 - chance) ** all_copies
        return [
            *(hour.date().isoformat(), hour.isoformat(), seen.case, seen.copies, chance),
            *(draw_chance, round(outcome.score, 3), int(was_alerted(seen.cell))),
            ("high" if was_high(seen.cell) else "low") if was_alerted(seen.cell) else None,
            None if verdict is None else int(verdict),
            len(outcome.votes),
            Outcome(outcome.answer.outcome).name.lower() if outcome.answer else None,
            self._weight.weight_of(document) if self._weight and not erased else None,
            *((None, None) if erased else (document.id, document.text)),
            *(as_cell(fields.get(name)) for name in self._fields),
        ]
