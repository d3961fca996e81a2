"""Routes for periods: their figures, their report, and the sample behind them."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Response
from fastapi.responses import HTMLResponse, StreamingResponse
from pydantic import Field

from scalstream.messages import Model
from scalstream.periods.calendar import LocalTime
from scalstream.periods.reporting import PeriodReporter, ReportRequest
from scalstream.periods.sample import SampleExport
from scalstream.periods.table import HEADER, rows_of
from scalstream.refusals import NotFoundError, RefusedError
from scalstream.report.period_page import period_page
from scalstream.report.period_words import COLUMNS, WordedPeriod, basis, findings, worded
from scalstream.report.periods import PeriodEstimate, PeriodLength, PeriodReport
from scalstream.transport.tables.writing import Cell, csv_parts
from scalstream.web.guard import Guard
from scalstream.web.ports import Daemon
from scalstream.web.routes.history import REPORT_POLICY

_Typed = Annotated[str | None, Field(max_length=200)]


class DaysQuery(Model):
    """Dates are as `scalstream report` takes them."""

    watch: str | None = None
    since: _Typed = Field(default=None, alias="from")
    until: _Typed = Field(default=None, alias="to")
    time_zone: _Typed = None
    """By default `budget.time_zone`."""


class PeriodsQuery(DaysQuery):
    """Which periods, and what to compare them with."""

    by: PeriodLength = "week"
    against: _Typed = None
    """A day in the period to compare with. By default each is compared with the one before."""


class ReportQuery(PeriodsQuery):
    """The same, with the kind of file."""

    format: Literal["html", "csv"] = "html"


class PeriodsPanel(Model):
    """What the dashboard shows of a watch's present definition."""

    time_zone: str
    findings: list[str]
    basis: str
    columns: tuple[str, ...] = COLUMNS
    periods: list[PeriodEstimate]
    rows: list[WordedPeriod]


def period_routes(daemon: Daemon, guard: Guard) -> APIRouter:
    router = APIRouter(dependencies=[Depends(guard.needs("viewer", "admin"))])
    reporter = PeriodReporter(daemon.state, daemon.settings)

    def local_time(wanted: DaysQuery) -> LocalTime:
        return LocalTime.named(wanted.time_zone or daemon.settings.budget.time_zone, time.time())

    def made_for(wanted: PeriodsQuery, with_segments: bool) -> PeriodReport:
        dates = wanted.since, wanted.until, wanted.against
        with _refusals():
            asked = ReportRequest(local_time(wanted), wanted.by, *dates, wanted.watch)
            return reporter.report(asked, with_segments)

    @router.get("/api/v1/periods")
    def periods(wanted: Annotated[PeriodsQuery, Query()]) -> PeriodReport:
        """Each day, week or month from its own documents, and the changes between them."""
        return made_for(wanted, with_segments=True)

    @router.get("/api/v1/periods/report", response_class=HTMLResponse)
    def report(wanted: Annotated[ReportQuery, Query()]) -> Response:
        """The same as one self-contained page, or as CSV."""
        made = periods(wanted)
        name = f"report-{made.first_day}-{made.last_day}.{wanted.format}"
        if wanted.format == "csv":
            return _csv(HEADER, [rows_of(made)], name)
        disposition = f'inline; filename="{name}"'
        headers = {"Content-Security-Policy": REPORT_POLICY, "Content-Disposition": disposition}
        return HTMLResponse(period_page(made), headers=headers)

    @router.get("/api/v1/periods/sample", response_class=StreamingResponse)
    def sample(wanted: Annotated[DaysQuery, Query()]) -> Response:
        """The sample with its texts, fields, chances, decisions and verdicts, as CSV."""
        with _refusals():
            local = local_time(wanted)
            days = local.days(wanted.since, wanted.until)
            export = SampleExport(daemon.state, daemon.settings.weight, wanted.watch, days, local)
        return _csv(export.header, export.parts(), "sample.csv")

    @router.get("/api/pages/periods", include_in_schema=False)
    def panel(wanted: Annotated[PeriodsQuery, Query()]) -> PeriodsPanel:
        made = made_for(wanted, with_segments=False)
        watch = next((each for each in made.watches if not each.retired), None)
        absent = made.withheld or "Those days hold only an earlier definition. The report has it."
        return PeriodsPanel(
            time_zone=made.time_zone,
            findings=findings(watch, made) if watch else [absent],
            basis=basis(made),
            periods=watch.periods if watch else [],
            rows=[worded(period, made.by) for period in watch.periods] if watch else [],
        )

    return router


def _csv(header: Sequence[str], parts: Iterable[Iterable[Sequence[Cell]]], name: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(csv_parts(header, parts), media_type="text/csv", headers=headers)


@contextmanager
def _refusals() -> Iterator[None]:
    """Here a refusal is a fault in the query."""
    try:
        yield
    except RefusedError as error:
        raise HTTPException(404 if isinstance(error, NotFoundError) else 422, str(error)) from None
