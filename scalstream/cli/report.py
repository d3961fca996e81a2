import time
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scalstream.cli.options import DEFAULT_CONFIG, ConfigFile, refuse_overwriting
from scalstream.cli.terminal import say

if TYPE_CHECKING:
    from scalstream.config.daemon import Config
    from scalstream.transport.tables.writing import Cell

_Since = Annotated[
    str | None,
    typer.Option(
        "--from", metavar="DATE", help='The first day: 2026-03-31, "31 Mar", "4 weeks ago".'
    ),
]
_Until = Annotated[
    str | None, typer.Option("--to", metavar="DATE", help="The last day. By default today.")
]
_Zone = Annotated[
    str | None,
    typer.Option(metavar="ZONE", help="Such as Europe/Paris. By default budget.time_zone."),
]
_OneWatch = Annotated[str | None, typer.Option(metavar="NAME", help="Only this watch.")]


class _By(StrEnum):
    day = "day"
    week = "week"
    month = "month"


def report(
    config: ConfigFile = DEFAULT_CONFIG,
    since: _Since = None,
    until: _Until = None,
    by: Annotated[_By, typer.Option(help="The period.")] = _By.week,
    against: Annotated[
        str | None,
        typer.Option(metavar="DATE", help="Compare with its period, and not with the one before."),
    ] = None,
    time_zone: _Zone = None,
    watch: _OneWatch = None,
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="The HTML file. The CSV goes beside it.")
    ] = Path("report.html"),
) -> None:
    """Report on each day, week or month, and on what has changed."""
    from scalstream.config.loading import load_config
    from scalstream.periods.calendar import LocalTime
    from scalstream.periods.reporting import PeriodReporter, ReportRequest
    from scalstream.periods.table import HEADER, rows_of
    from scalstream.report.period_page import period_page
    from scalstream.report.period_words import findings
    from scalstream.transport.tables.writing import replacing, write_csv

    settings = load_config(config)
    page, table = _page_and_table(out)
    refuse_overwriting(_inputs(config, settings), [page, table])
    local = LocalTime.named(time_zone or settings.budget.time_zone, time.time())
    reporter = PeriodReporter(settings.state, settings)
    made = reporter.report(ReportRequest(local, by.value, since, until, against, watch))
    if made.withheld:
        raise ValueError(made.withheld)
    with replacing(page) as opened:
        opened.write(period_page(made))
    write_csv(table, HEADER, rows_of(made))
    for each in made.watches:
        earlier = f" (definition {each.definition}, no longer in use)" if each.retired else ""
        say(f"{each.watch}{earlier}", *(f"  {line}" for line in findings(each, made)))
    say(f"Wrote {page} and {table}, for {made.first_day} to {made.last_day} in {made.time_zone}.")


def export_sample(
    file: Annotated[Path, typer.Argument(help="The .csv file to write.")],
    config: ConfigFile = DEFAULT_CONFIG,
    since: _Since = None,
    until: _Until = None,
    time_zone: _Zone = None,
    watch: _OneWatch = None,
) -> None:
    """Write the sample with its fields, chances, decisions and verdicts."""
    from scalstream.config.loading import load_config
    from scalstream.periods.calendar import LocalTime
    from scalstream.periods.sample import SampleExport
    from scalstream.transport.tables.writing import write_csv

    settings, count = load_config(config), 0
    if file.suffix.lower() != ".csv":
        raise ValueError(f"the sample is written as CSV, so {file} should end in .csv")
    refuse_overwriting(_inputs(config, settings), [file])
    local = LocalTime.named(time_zone or settings.budget.time_zone, time.time())
    export = SampleExport(settings.state, settings.weight, watch, local.days(since, until), local)

    def rows() -> Iterator[list["Cell"]]:
        nonlocal count
        for part in export.parts():
            count += len(part)
            yield from part

    write_csv(file, export.header, rows())
    say(f"Wrote {count:,} rows to {file}. It holds documents' text.")


def _page_and_table(out: Path) -> tuple[Path, Path]:
    out = out / "report" if out.is_dir() else out
    stem = out.stem if out.suffix.lower() in (".html", ".htm", ".csv") else out.name
    page = out if out.suffix.lower() in (".html", ".htm") else out.with_name(f"{stem}.html")
    return page, out.with_name(f"{stem}.csv")


def _inputs(config: Path, settings: "Config") -> list[Path | None]:
    files = (settings.files.documents, settings.files.labels) if settings.files else ()
    return [config, settings.state, *files]
