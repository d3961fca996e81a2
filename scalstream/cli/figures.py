"""Print a simulated stream's last estimates beside the truth."""

from rich.console import Console
from rich.table import Table

from scalstream.report.words import percent, percent_ends
from scalstream.simulation.scorecard import Scorecard


def print_beside_truth(card: Scorecard) -> None:
    table = Table(
        "Watch", "Figure", "Estimate", "95% interval", "Truth", box=None, pad_edge=False
    )  # fmt: skip
    latest = {e.watch: e for e in card.estimates if e.kind == "stream"}
    for watch, estimate in latest.items():
        for place, (name, truth) in enumerate(card.truth_of(estimate)._asdict().items()):
            figure = getattr(estimate, name)
            table.add_row(
                "" if place else watch,
                name,
                percent(figure.value) if figure else "unknown",
                percent_ends(figure) if figure else "",
                "none" if truth is None else percent(truth),
            )
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000  # a file or a pipe gets whole lines
    console.print(table)
    for watch, estimate in latest.items():
        for note in filter(None, [estimate.withheld, *estimate.warnings]):
            console.print(f"{watch}: {note}")
