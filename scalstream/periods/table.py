"""A report as CSV: a row for each watch and period, and for each of its segments."""

from collections.abc import Iterator

from scalstream.messages import Interval, RuleFigures, Segment, Weighted
from scalstream.report.periods import PeriodEstimate, PeriodReport
from scalstream.transport.tables.writing import Cell

_COUNTS = ("documents", "alerts", "verdicts", "relevant_found", "unanswered")
_FIGURES = ("prevalence", "recall", "precision")
_SHARES = ("share", "only_alerts", "only_rule")
_CHANGES = ("prevalence_ratio", "recall_difference", "precision_difference")


def _with_ends(names: tuple[str, ...]) -> list[str]:
    return [name + end for name in names for end in ("", "_low", "_high")]


HEADER = [
    *("watch", "definition", "first_day", "last_day", "time_zone", "whole"),
    *("kind", "field", "value", *_COUNTS, *_with_ends(_FIGURES)),
    *("compared_with", *_with_ends(_CHANGES), "marks", "note"),
    *(*_with_ends(_SHARES), "hits", "total_weight", "without_weight"),
]


def rows_of(report: PeriodReport) -> Iterator[list[Cell]]:
    for watch in report.watches:
        for period in watch.periods:
            row: dict[str, Cell] = {
                "watch": watch.watch,
                "definition": watch.definition,
                "first_day": period.first_day.isoformat(),
                "last_day": period.last_day.isoformat(),
                "time_zone": report.time_zone,
                "whole": int(period.whole),
            }
            for cells in (_cells(period), *_breakdown(period)):
                yield list(map((row | cells).get, HEADER))


def _breakdown(period: PeriodEstimate) -> Iterator[dict[str, Cell]]:
    def cells(kind: str, part: Segment | RuleFigures | Weighted, **more: Cell) -> dict[str, Cell]:
        figures = _figures(part, _FIGURES + _SHARES)
        return {"kind": kind, "documents": part.documents, **figures, **more}

    for segment in period.segments or ():
        yield cells("segment", segment, field=segment.field, value=segment.value)
    for rule in period.rules or ():
        yield cells("rule", rule, field=rule.name, hits=rule.hits)
    if by := period.weighted:
        without = by.missing + by.bad
        yield cells("weighted", by, field=by.field, total_weight=by.total, without_weight=without)


def _cells(period: PeriodEstimate) -> dict[str, Cell]:
    marks = (f"{mark.time:%Y-%m-%d %H:%M} {mark.change}" for mark in period.marks)
    return {
        "kind": "all",
        **{name: getattr(period, name) for name in _COUNTS},
        **_figures(period, _FIGURES),
        "compared_with": period.change.compared_with.isoformat() if period.change else None,
        **_figures(period.change, _CHANGES),
        "marks": "; ".join(marks) or None,
        "note": period.withheld,
    }


def _figures(holder: object, names: tuple[str, ...]) -> dict[str, Cell]:
    cells: dict[str, Cell] = {}
    for name in names:
        if isinstance(figure := getattr(holder, name, None), Interval):
            cells.update(zip(_with_ends((name,)), dict(figure).values(), strict=True))
    return cells
