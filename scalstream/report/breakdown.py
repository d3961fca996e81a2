"""An estimate's segments, rules and weights as tables of text, for pages and the terminal."""

from collections.abc import Iterator
from itertools import groupby

from scalstream.messages import Estimate, Interval, Model, RuleFigures, Weighted
from scalstream.report.periods import PeriodEstimate
from scalstream.report.words import percent_with_ends


class FigureTable(Model):
    """Each row begins with its name, which may be a user's text."""

    title: str
    columns: list[str]
    rows: list[list[str]]
    notes: list[str]


def breakdown_tables(estimate: Estimate | PeriodEstimate) -> list[FigureTable]:
    tables, rules = [], estimate.rules or []
    for field, group in groupby(estimate.segments or (), lambda segment: segment.field):
        if field in {rule.name for rule in rules}:
            continue
        segments = list(group)
        tables.append(FigureTable(
            title=f"By {field}",
            columns=[field, "Documents", "Prevalence", "Recall", "Share of all relevant"],
            rows=[
                [s.value, f"{s.documents:,}", *map(_worded, (s.prevalence, s.recall, s.share))]
                for s in segments
            ],
            notes=list(_if_partial(sum(s.documents for s in segments), estimate)),
        ))  # fmt: skip
    if rules:
        tables.append(FigureTable(
            title="Your rules",
            columns=["Rule", "Hits", "Recall", "Precision", "Only alerts catch", "Only it catches"],
            rows=[
                [r.name, f"{r.hits:,}",
                 *map(_worded, (r.recall, r.precision, r.only_alerts, r.only_rule))]
                for r in rules
            ],
            notes=list(_partial_rules(rules, estimate)),
        ))  # fmt: skip
    if weighted := estimate.weighted:
        counted: list[tuple[str, float, Weighted | Estimate | PeriodEstimate]]
        counted = [(weighted.field, weighted.total, weighted)]
        # Otherwise the two rows would be of different documents, and invite a false comparison.
        if weighted.documents >= estimate.documents:
            counted.append(("documents", estimate.documents, estimate))
        tables.append(FigureTable(
            title=f"Weighted by {weighted.field}",
            columns=["Counted by", "Total", "Prevalence", "Recall"],
            rows=[
                [name, f"{total:,.0f}", _worded(figures.prevalence), _worded(figures.recall)]
                for name, total, figures in counted
            ],
            notes=[*_if_partial(weighted.documents, estimate), *_unusable(weighted)],
        ))  # fmt: skip
    return tables


def _worded(figure: Interval | None) -> str:
    return percent_with_ends(figure) if figure else "unknown"


def _if_partial(documents: int, estimate: Estimate | PeriodEstimate) -> Iterator[str]:
    if documents < estimate.documents:
        yield f"Only the {documents:,} documents since this was switched on are counted."


def _partial_rules(rules: list[RuleFigures], estimate: Estimate | PeriodEstimate) -> Iterator[str]:
    for documents in dict.fromkeys(rule.documents for rule in rules):
        names = [rule.name for rule in rules if rule.documents == documents]
        whose = "" if len(names) == len(rules) else f"{', '.join(names)}: "
        yield from (whose + note for note in _if_partial(documents, estimate))


def _unusable(weighted: Weighted) -> Iterator[str]:
    if weighted.missing:
        yield f"Documents without a weight, which count for nothing: {weighted.missing:,}."
    if weighted.bad:
        yield f"Documents whose weight is negative, too large or not a number: {weighted.bad:,}."
