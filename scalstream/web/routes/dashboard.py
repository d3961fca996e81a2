"""The dashboard's own route. It words the figures as reports do, and is no part of the API."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends

from scalstream.messages import Estimate, Interval, Model
from scalstream.report import machine
from scalstream.report.audit import file_name, of_the_alerts
from scalstream.report.breakdown import FigureTable, breakdown_tables
from scalstream.report.words import alert_load, audit_phase, headline, percent, percent_ends
from scalstream.status import EndpointStatus, RemovedWatch, Status, WatchStatus
from scalstream.store.reader import past_estimates
from scalstream.web.callers import Caller
from scalstream.web.guard import Guard
from scalstream.web.ports import Daemon

_PLOTTED = 150
_AUDITS = 12


class Worded(Model):
    """A figure and its interval, as text."""

    value: str
    ends: str


class WordedAudit(Model):
    """An audit's result, with a sentence that sums it up."""

    estimate: Estimate
    headline: str
    file_name: str
    """For its report."""


class WordedMachine(Model):
    """A watch's machine judge."""

    figures: dict[str, Worded | None]
    sentences: list[str]
    warnings: list[str]


class Summary(Model):
    """A watch's line in the list."""

    name: str
    phase: str
    headline: str


class Detail(Model):
    """All that is shown of the selected watch. Nothing in it is from an earlier definition."""

    status: WatchStatus
    headline: str
    load: str
    """How much alerts, and how many with high priority."""
    figures: dict[str, Worded | None]
    high_figures: dict[str, Worded | None] | None
    """Of the high-priority alerts alone, if the watch has an allowance of them."""
    breakdown: list[FigureTable]
    machine: WordedMachine | None
    history: list[Estimate]
    """Oldest first, and without segments, which are large."""
    audit_phase: str | None
    """What the running audit does, or waits for."""
    audits: list[WordedAudit]
    """Newest first."""


class Overview(Model):
    """All that the dashboard shows."""

    may_edit: bool
    problems: dict[str, str]
    documents_seen: int
    labels_allowed: float
    labels_requested: int
    labels_per_week: float | None
    labels_pending: int
    watches: list[Summary]
    removed: list[RemovedWatch]
    selected: Detail | None


def dashboard_routes(daemon: Daemon, guard: Guard) -> APIRouter:
    router = APIRouter(prefix="/api/pages", include_in_schema=False)

    @router.get("/overview", dependencies=[Depends(guard.needs("viewer", "admin"))])
    def overview(
        caller: Annotated[Caller, Depends(guard.caller)], watch: str | None = None
    ) -> Overview:
        """With the named watch in detail, or the first if none is named."""
        snapshot = daemon.snapshot()
        status, watches = snapshot.engine, snapshot.engine.watches
        chosen = next((each for each in watches if not watch or each.name == watch), None)
        return Overview(
            may_edit="admin" in caller.roles,
            problems=snapshot.problems,
            documents_seen=status.documents_seen,
            labels_allowed=status.labels_allowed,
            labels_requested=_spent(status),
            labels_per_week=status.labels_per_week,
            labels_pending=sum(each.labels_pending for each in watches),
            watches=[
                Summary(name=each.name, phase=each.phase, headline=_headline(each, status))
                for each in watches
            ],
            removed=status.removed_watches,
            selected=_detail(daemon, chosen, status) if chosen else None,
        )

    return router


def _spent(status: Status) -> int:
    """Audits come on top of a budget that is a share of the documents."""
    return sum(
        count
        for purpose, count in status.labels_requested.items()
        if status.labels_per_week or purpose != "audit"
    )


def _detail(daemon: Daemon, watch: WatchStatus, status: Status) -> Detail:
    past = partial(past_estimates, daemon.state, watch.name, first_revision=watch.first_revision)
    high = watch.stream_estimate.high if watch.stream_estimate else None
    high_figures = {name: _worded(getattr(high, name, None)) for name in ("recall", "precision")}
    return Detail(
        status=watch,
        headline=_headline(watch, status),
        load=" ".join(alert_load(watch)),
        figures={
            name: _worded(getattr(watch.stream_estimate, name, None))
            for name in ("prevalence", "recall", "precision")
        },
        high_figures=None if watch.high_alerts_left is None else high_figures,
        breakdown=breakdown_tables(watch.stream_estimate) if watch.stream_estimate else [],
        history=[
            each.model_copy(update={"segments": None})
            for each in past("stream", _PLOTTED, spread=True)[::-1]
        ],
        machine=_machine(watch, daemon.snapshot().machine_endpoint) if watch.machine else None,
        audit_phase=audit_phase(watch.audit) if watch.audit else None,
        audits=[
            WordedAudit(
                estimate=each, headline=headline(of_the_alerts(each)), file_name=file_name(each)
            )
            for each in past("audit", _AUDITS)
        ],
    )


def _machine(watch: WatchStatus, endpoint: EndpointStatus | None) -> WordedMachine:
    sentences, warnings = list(machine.machine_work(watch)), list(machine.machine_doubts(watch))
    if endpoint:
        sentences.append(machine.endpoint_use(endpoint))
        warnings += machine.endpoint_troubles(endpoint)
    names = "recall", "false_alarms", "precision"
    figures = {name: _worded(getattr(watch.machine, name)) for name in names}
    return WordedMachine(figures=figures, sentences=sentences, warnings=warnings)


def _headline(watch: WatchStatus, status: Status) -> str:
    estimate = watch.stream_estimate
    return headline(estimate, status.time) if estimate else "No estimate yet."


def _worded(figure: Interval | None) -> Worded | None:
    return Worded(value=percent(figure.value), ends=percent_ends(figure)) if figure else None
