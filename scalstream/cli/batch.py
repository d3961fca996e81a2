from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scalstream.cli.options import (
    Confident,
    CorpusFile,
    EncoderOption,
    ResultsFolder,
    Seed,
    Signals,
    TargetText,
    TopicsFile,
    parse_target,
    refuse_overwriting,
)
from scalstream.cli.reading import (
    Dates,
    EachPath,
    Encoding,
    Html,
    IdPath,
    Sheet,
    TextPaths,
    reading_from,
)
from scalstream.cli.terminal import print_table, say, warn

if TYPE_CHECKING:
    from scalstream.offline.simulation.batch import WatchOutcome

_HEADINGS = "Watch", "Labels", "Found", "Alerts", "Prevalence", "Recall", "Precision"


class Estimator(StrEnum):
    """How an audit turns its labels into figures."""

    CURVE = "curve"
    PAPER = "paper"


class Method(StrEnum):
    """How documents are chosen for review: S-CAL, or a baseline."""

    SCAL = "scal"
    CAL = "cal"
    SAL = "sal"
    SPL = "spl"


def batch(
    corpus: CorpusFile,
    topics: TopicsFile,
    out: ResultsFolder,
    apply: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Documents to classify; default CORPUS.")
    ] = None,
    subsample: Annotated[int, typer.Option(help="The most labels in a round.")] = 30,
    target: TargetText = "0.9",
    confident: Confident = False,
    estimator: Annotated[
        Estimator, typer.Option(help="A smooth curve, or Algorithm 2 as published.")
    ] = Estimator.CURVE,
    method: Annotated[
        Method,
        typer.Option(help="Label by S-CAL, by top score, by uncertainty or at random."),
    ] = Method.SCAL,
    seed: Seed = 0,
    encoder: EncoderOption = "none",
    signal: Signals = None,
    text: TextPaths = None,
    id: IdPath = None,
    each: EachPath = None,
    html: Html = False,
    encoding: Encoding = "utf-8",
    sheet: Sheet = None,
    dates: Dates = None,
) -> None:
    """Audit a labelled file once, with a simulated reviewer."""
    from rich.console import Console
    from rich.progress import Progress
    from threadpoolctl import threadpool_limits

    from scalstream.cli.figures import print_doubts
    from scalstream.encoder import optional_encoder
    from scalstream.offline.simulation.batch import BatchOptions, batch_report, run_batch
    from scalstream.offline.simulation.corpus import (
        check_signals,
        check_topics,
        read_corpus,
        read_topics,
    )
    from scalstream.offline.simulation.output import FILE_NAMES, MessageFiles

    options = BatchOptions(
        subsample,
        parse_target(target),
        confident,
        estimator.value,
        method.value,
        seed,
        optional_encoder(encoder),
    )
    reading = reading_from(text, id, each, html, encoding, sheet, dates)
    watches, documents = (
        read_topics(topics),
        list(read_corpus(corpus, signal or (), (), reading, warn)),
    )
    check_signals(corpus, signal or (), reading)
    say(*check_topics(corpus, {document.topics for document in documents}, watches), err=True)
    apply_to = list(read_corpus(apply, signal or (), (), reading, warn)) if apply else None
    console, rows, summaries = Console(stderr=True), [], []
    report, gains = out / "report.html", out / "gain-curves.jsonl"
    messages = (out / name for name in FILE_NAMES.values())
    refuse_overwriting([corpus, topics, apply], [report, gains, *messages])
    # An interrupted run must not leave an earlier run's report beside its own messages.
    report.unlink(missing_ok=True)
    with (
        threadpool_limits(1),
        MessageFiles(out) as files,
        gains.open("w", encoding="utf-8") as gain_curves,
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
    page = batch_report(corpus.name, apply.name if apply else None, watches, options, summaries)
    report.write_text(page, encoding="utf-8")
    print_table(_HEADINGS, rows)
    if method is Method.SCAL:
        print_doubts(estimate for estimate, _ in summaries)
    say(f"Report: {report}")


def _row(outcome: "WatchOutcome") -> list[str]:
    from scalstream.report.words import percent_with_ends

    estimate = outcome.estimate
    figures = estimate.prevalence, estimate.recall, estimate.precision
    counts = len(outcome.requests), outcome.gain.found[-1], len(outcome.alerts)
    return [
        estimate.watch,
        *(f"{count:,}" for count in counts),
        *(percent_with_ends(figure) if figure else "unknown" for figure in figures),
    ]
