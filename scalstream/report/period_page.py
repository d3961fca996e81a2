"""A report on periods as one HTML file."""

from collections.abc import Sequence
from datetime import datetime

from scalstream.report import period_words, plots
from scalstream.report.document import render
from scalstream.report.periods import PeriodEstimate, PeriodReport

_MOST_TICKS = 4


def period_page(report: PeriodReport) -> str:
    """It needs no script and no other file, and is to be saved as UTF-8."""
    first, last = map(period_words.day_name, (report.first_day, report.last_day))
    return render(
        "periods.html",
        title=f"{first} to {last}, by {report.by}",
        note=f"Days are those of {report.time_zone}. Each range is a 95% interval.",
        facts={"Time zone": report.time_zone, "Written on": f"{report.time:%Y-%m-%d %H:%M}"},
        report=report,
        words=period_words,
        plots_of=_plots,
    )


def _plots(periods: Sequence[PeriodEstimate]) -> list[plots.Plot]:
    start, end = periods[0].start.timestamp(), periods[-1].end.timestamp()

    def place(time: float) -> float:
        return round(plots.LEFT + (plots.RIGHT - plots.LEFT) * (time - start) / (end - start), 1)

    def middle(*times: datetime) -> float:
        return place(sum(time.timestamp() for time in times) / len(times))

    named = periods[:: -(-len(periods) // _MOST_TICKS)]
    ticks = [(middle(p.start, p.end), f"{p.first_day.day} {p.first_day:%b}") for p in named]
    edits = [middle(mark.time) for period in periods for mark in period.marks]
    drawn = []
    for name in ("prevalence", "recall", "precision"):
        if known := [(p, figure) for p in periods if (figure := getattr(p, name))]:
            most = max(figure.high for _, figure in known) if name == "prevalence" else 1
            y = plots.Axis.up_to(most, plots.BOTTOM, plots.TOP, as_percent=True)
            marks = [
                (middle(p.start, p.end), y.place(f.value), y.place(f.low), y.place(f.high))
                for p, f in known
            ]
            x = plots.Axis(ticks, place)
            drawn.append(
                plots.Plot(name.capitalize(), "period", x, y, "", marks=marks, edits=edits)
            )
    return drawn
