"""A report as CSV: a row for each watch and period, with unrounded figures."""

from collections.abc import Iterator

from scalstream.messages import Interval
from scalstream.report.periods import PeriodEstimate, PeriodReport
from scalstream.transport.tables.writing import Cell

_COUNTS = ("documents", "alerts", "verdicts", "relevant_found", "unanswered")
_FIGURES = ("prevalence", "recall", "precision")
_CHANGES = ("prevalence_ratio", "recall_difference", "precision_difference")


def _with_ends(names: tuple[str, ...]) -> list[str]:
    return [name + end for name in names for end in ("", "_low", "_high")]


HEADER = [
    *("watch", "definition", "first_day", "last_day", "time_zone", "whole", *_COUNTS),
    *(*_with_ends(_FIGURES), "compared_with", *_with_ends(_CHANGES), "marks", "note"),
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
            yield list(map((row | _cells(period)).get, HEADER))


def _cells(period: PeriodEstimate) -> dict[str, Cell]:
    marks = (f"{mark.time:%Y-%m-%d %H:%M} {mark.change}" for mark in period.marks)
    return {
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
