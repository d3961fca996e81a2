"""Print estimates: a simulated stream's beside the truth, and the doubts that go with any."""

from collections.abc import Iterable

from scalstream.cli.terminal import print_table, say
from scalstream.messages import Estimate
from scalstream.offline.simulation.scorecard import Scorecard
from scalstream.report.words import percent, percent_ends


def print_beside_truth(card: Scorecard) -> None:
    latest = {e.watch: e for e in card.estimates if e.kind == "stream"}
    rows = []
    for watch, estimate in latest.items():
        for place, (name, truth) in enumerate(card.truth_of(estimate)._asdict().items()):
            figure = getattr(estimate, name)
            shown = (percent(figure.value), percent_ends(figure)) if figure else ("unknown", "")
            true = "none" if truth is None else percent(truth)
            rows.append(("" if place else watch, name, *shown, true))
    print_table(("Watch", "Figure", "Estimate", "95% interval", "Truth"), rows)
    print_doubts(latest.values())


def print_doubts(estimates: Iterable[Estimate]) -> None:
    for estimate in estimates:
        for doubt in filter(None, [estimate.withheld, *estimate.warnings]):
            say(f"{estimate.watch}: {doubt}")
