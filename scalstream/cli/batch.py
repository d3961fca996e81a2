from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scalstream.cli.options import parse_target

if TYPE_CHECKING:
    from scalstream.messages import Interval
    from scalstream.simulation.batch import WatchOutcome


class Estimator(StrEnum):
    CURVE = "curve"
    PAPER = "paper"


class Method(StrEnum):
    SCAL = "scal"
    CAL = "cal"
    SAL = "sal"
    SPL = "spl"


def batch(
    corpus: Annotated[Path, typer.Argument(help="JSON Lines with id, text and topics.")],
    topics: Annotated[Path, typer.Option(metavar="FILE", help="A JSON list of topic and query.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the messages and report.html.")],
    apply: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Documents to classify; default CORPUS.")
    ] = None,
    subsample: Annotated[int, typer.Option(help="The most labels in a round.")] = 30,
    target: Annotated[str, typer.Option(help='A recall, or "f1".')] = "0.9",
    confident: Annotated[
        bool, typer.Option("--confident", help="Hold recall's lower bound at the target.")
    ] = False,
    estimator: Annotated[
        Estimator, typer.Option(help="A smooth curve, or Algorithm 2 as published.")
    ] = Estimator.CURVE,
    method: Annotated[
        Method,
        typer.Option(help="Label by S-CAL, by top score, by uncertainty or at random."),
    ] = Method.SCAL,
    seed: Annotated[int, typer.Option(help="The same seed gives the same output.")] = 0,
) -> None:
    """Audit a labelled file once, with a simulated reviewer."""
    from rich.console import Console
    from rich.progress import Progress
    from threadpoolctl import threadpool_limits

    from scalstream.simulation.batch import BatchOptions, batch_report, run_batch
    from scalstream.simulation.corpus import misspelt_topics, read_corpus, read_topics
    from scalstream.simulation.output import MessageFiles

    options = BatchOptions(
        subsample, parse_target(target), confident, estimator.value, method.value, seed
    )
    watches, documents = read_topics(topics), list(read_corpus(corpus))
    if not any(document.topics for document in documents):
        raise ValueError(f'{corpus}: no document has "topics", so there is nothing to learn from')
    apply_to = list(read_corpus(apply)) if apply else None
    if apply_to == []:
        raise ValueError(f"{apply}: holds no documents")
    console, rows, summaries = Console(stderr=True), [], []
    for warning in misspelt_topics((document.topics for document in documents), watches):
        console.out(f"{corpus}: {warning}", highlight=False)
    # An interrupted run must not leave an earlier run's report beside its own messages.
    (report := out / "report.html").unlink(missing_ok=True)
    with (
        threadpool_limits(1),
        MessageFiles(out) as files,
        (out / "gain-curves.jsonl").open("w", encoding="utf-8") as gain_curves,
        Progress(console=console, transient=True, disable=not console.is_terminal) as progress,
    ):
        task = progress.add_task("Auditing", total=1)
        for outcome in run_batch(
            documents,
            watches,
            options,
            apply_to,
            lambda done: progress.update(task, completed=done),
        ):
            files.write(outcome.messages)
            gain_curves.write(outcome.gain.model_dump_json() + "\n")
            rows.append(_row(outcome))
            summaries.append((outcome.estimate, outcome.gain))
            for note in filter(None, [outcome.estimate.withheld, *outcome.estimate.warnings]):
                if method is Method.SCAL:
                    console.out(f"{outcome.estimate.watch}: {note}", highlight=False)
    page = batch_report(corpus.name, apply.name if apply else None, watches, options, summaries)
    report.write_text(page, encoding="utf-8")
    _print_table(rows)
    console.out(f"Report: {report}", highlight=False)


def _row(outcome: "WatchOutcome") -> list[str]:
    estimate = outcome.estimate
    counts = len(outcome.requests), outcome.gain.found[-1], len(outcome.alerts)
    return [
        estimate.watch,
        *(f"{count:,}" for count in counts),
        *map(_percentages, (estimate.prevalence, estimate.recall, estimate.precision)),
    ]


def _percentages(figure: "Interval | None") -> str:
    if figure is None:
        return "unknown"
    return f"{100 * figure.value:.3g} ({100 * figure.low:.3g} to {100 * figure.high:.3g})"


def _print_table(rows: list[list[str]]) -> None:
    from rich.console import Console
    from rich.table import Table

    headings = "Watch", "Labels", "Found", "Alerts", "Prevalence, %", "Recall, %", "Precision, %"
    table = Table(*headings, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, emoji=False)
    if not console.is_terminal:
        console.width = 1000  # a file or a pipe gets a line for each watch
    console.print(table)
