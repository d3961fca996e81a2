"""The report: what a manager reads comes first, and what a statistician checks below it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from scalstream.messages import Estimate, Interval
from scalstream.report import plots, words
from scalstream.report.breakdown import breakdown_tables

_FIGURES = ("prevalence", "recall", "precision")


class Truth(NamedTuple):
    """What an estimate should have said. Only a labelled corpus knows."""

    prevalence: float | None
    recall: float | None
    precision: float | None

    @classmethod
    def of(cls, documents: int, relevant: int, alerts: int, caught: int) -> "Truth":
        pairs = (relevant, documents), (caught, relevant), (caught, alerts)
        return cls(*(part / whole if whole else None for part, whole in pairs))


class Gain(NamedTuple):
    """Verdicts given, and the relevant ones among them, after each round."""

    labels: Sequence[int]
    found: Sequence[int]


@dataclass(frozen=True)
class _WatchSection:
    """One watch's part of a report."""

    name: str
    query: str
    latest: Estimate
    """The last stream estimate, or else the last audit."""
    audit: Estimate | None
    estimates: list[Estimate]
    plots: list[plots.Plot]


def render_report(
    title: str,
    estimates: Iterable[Estimate],
    *,
    note: str = "",
    facts: Mapping[str, object] | None = None,
    queries: Mapping[str, str] | None = None,
    truths: Mapping[str, Truth] | None = None,
    gains: Mapping[str, Gain] | None = None,
    of_alerts: bool = False,
) -> str:
    """HTML that needs no script and no other file, to be saved as UTF-8.

    `estimates` are oldest first. `note` opens the report, and `facts` say how it was made.
    `queries` and `gains` are keyed by watch, and `truths` by the estimate's id. `of_alerts` says
    that an audit's recall is that of a watch's alerts.
    """
    by_watch: dict[str, list[Estimate]] = {}
    for estimate in estimates:
        by_watch.setdefault(estimate.watch, []).append(estimate)
    truths = truths or {}
    sections = [
        _section(own, (queries or {}).get(name, ""), truths, (gains or {}).get(name))
        for name, own in by_watch.items()
    ]
    return render(
        "estimates.html",
        title=title,
        note=note,
        facts=facts or {},
        sections=sections,
        truths=truths,
        of_alerts=of_alerts,
        coverage=_coverage([e for section in sections for e in section.estimates], truths),
    )


def render(template: str, **values: object) -> str:
    page = _environment().get_template(template).render(**values, version=version("scalstream"))
    # A file's name may hold bytes that are not UTF-8.
    return page.encode(errors="replace").decode()


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("scalstream.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(frame=plots, figures=_FIGURES)
    environment.filters.update(
        breakdown=breakdown_tables,
        headline=words.headline,
        percent=words.percent,
        ends=words.percent_ends,
        count="{:,}".format,
        exact=lambda share: f"{100 * share:.4g}",
    )
    return environment


def _section(
    estimates: list[Estimate], query: str, truths: Mapping[str, Truth], gain: Gain | None
) -> _WatchSection:
    stream = [estimate for estimate in estimates if estimate.kind == "stream"]
    audits = [estimate for estimate in estimates if estimate.kind == "audit"]
    drawn = [
        _history(figure, stream, audits, truths)
        for figure in _FIGURES
        if len(estimates) > 1 and any(getattr(estimate, figure) for estimate in stream or audits)
    ]
    if gain and gain.labels:
        drawn.append(plots.gain_plot(gain.labels, gain.found))
    latest = (stream or audits)[-1]
    return _WatchSection(
        latest.watch, query, latest, audits[-1] if audits else None, estimates, drawn
    )


def _history(
    figure: str, stream: list[Estimate], audits: list[Estimate], truths: Mapping[str, Truth]
) -> plots.Plot:
    # An audit's own recall and precision describe its classifier, not the stream's alerts.
    comparable = {"prevalence": "prevalence", "recall": "live_recall"}.get(figure)
    marked = comparable if stream else figure
    return plots.history_plot(
        figure.capitalize(),
        [(estimate.documents_seen, getattr(estimate, figure)) for estimate in stream],
        [(e.documents_seen, getattr(truths[e.id], figure)) for e in stream if e.id in truths],
        [(e.documents_seen, getattr(e, marked)) for e in audits if marked and getattr(e, marked)],
        whole_range=figure != "prevalence",
    )


def _coverage(estimates: list[Estimate], truths: Mapping[str, Truth]) -> dict[str, tuple[int, int]]:
    """For each figure, the intervals that held the truth and those that could be checked."""
    coverage = {}
    for figure in _FIGURES:
        pairs: list[tuple[Interval | None, float | None]] = [
            (getattr(e, figure), getattr(truths[e.id], figure)) for e in estimates if e.id in truths
        ]
        held = [
            interval.low - 1e-9 <= true <= interval.high + 1e-9
            for interval, true in pairs
            if interval and true is not None
        ]
        if held:
            coverage[figure] = sum(held), len(held)
    return coverage
