from typing import Annotated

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
from scalstream.cli.terminal import counting, say, warn


def replay(
    corpus: CorpusFile,
    topics: TopicsFile,
    out: ResultsFolder,
    label_share: Annotated[
        float, typer.Option(help="Requests per document, for each watch.")
    ] = 0.03,
    window: Annotated[
        int, typer.Option(min=10, help="The documents that estimates describe.")
    ] = 30_000,
    label_delay: Annotated[
        int, typer.Option(min=0, help="Documents that arrive before a request is answered.")
    ] = 250,
    audit_every: Annotated[
        int, typer.Option(min=0, help="Documents between audits; 0 is never.")
    ] = 0,
    target: TargetText = "0.9",
    confident: Confident = False,
    seed: Seed = 0,
    encoder: EncoderOption = "none",
    signal: Signals = None,
    segment: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="A field to break estimates down by. Up to three."),
    ] = None,
    weight: Annotated[
        str | None, typer.Option(metavar="PATH", help="A number, such as views, to weight by.")
    ] = None,
    priority_share: Annotated[
        float | None, typer.Option(help="High-priority alerts per document, for each watch.")
    ] = None,
    text: TextPaths = None,
    id: IdPath = None,
    each: EachPath = None,
    html: Html = False,
    encoding: Encoding = "utf-8",
    sheet: Sheet = None,
    dates: Dates = None,
    machine_share: Annotated[
        float | None, typer.Option(help="Machine verdicts per document, for each watch.")
    ] = None,
) -> None:
    """Run the engine over a labelled file, in order, with a simulated reviewer."""
    from threadpoolctl import threadpool_limits

    from scalstream.cli.figures import print_beside_truth
    from scalstream.config.engine import Watch, attribute_paths
    from scalstream.encoder import optional_encoder
    from scalstream.offline.simulation.corpus import (
        check_attributes,
        check_machine_topics,
        check_signals,
        check_topics,
        count_topics,
        read_corpus,
        read_topics,
    )
    from scalstream.offline.simulation.output import FILE_NAMES, MACHINE_VERDICTS, MessageFiles
    from scalstream.offline.simulation.replay import StreamReplay, replay_settings
    from scalstream.offline.simulation.scorecard import Scorecard
    from scalstream.report.document import render_report

    aim = {"target": parse_target(target), "confident": confident, "priority_share": priority_share}
    watches = [Watch(**dict(watch) | aim) for watch in read_topics(topics)]
    settings = replay_settings(
        watches,
        label_share,
        window,
        audit_every,
        segments=segment or (),
        weight=weight,
        machine_share=machine_share,
    )
    if corpus.is_fifo() or str(corpus) == "-":
        raise ValueError(f"{corpus} is a pipe, and `replay` reads its corpus twice; save it first")
    # A first pass finds a bad line before the work rather than after it.
    reading = reading_from(text, id, each, html, encoding, sheet, dates)
    labelled = count_topics(corpus, reading, warn)
    say(*check_topics(corpus, labelled, watches), err=True)
    check_signals(corpus, signal or (), reading)
    check_attributes(corpus, paths := attribute_paths(settings, watches), reading)
    if machine_share:
        check_machine_topics(corpus, reading)
    model = optional_encoder(encoder)
    report = out / "report.html"
    written = [report, *(out / name for name in (*FILE_NAMES.values(), MACHINE_VERDICTS))]
    refuse_overwriting([corpus, topics], written)
    # An interrupted run must not leave an earlier run's report beside its own messages.
    report.unlink(missing_ok=True)
    card = Scorecard()
    documents = counting(
        read_corpus(corpus, signal or (), paths, reading), "Replaying", labelled.total()
    )
    with threadpool_limits(1), MessageFiles(out) as files:
        run = StreamReplay(
            settings,
            label_delay,
            seed,
            encoder=model,
            on_machine_verdict=files.write_machine_verdict,
        )
        files.write(card.record_messages(run.run(card.record_documents(documents))))
    page = render_report(
        f"Replay of {corpus.name}",
        card.estimates,
        note="A simulated reviewer answered each request from the file's own labels.",
        facts={
            "Documents": f"{card.documents:,}",
            "Window": f"{window:,} documents",
            "Label share": label_share,
            "Label delay": f"{label_delay:,} documents",
            "Target": target,
            "Encoder": model.name if model else "none",
            "Signals": ", ".join(signal or ["none"]),
            **({"Machine share": machine_share} if machine_share else {}),
            "Seed": seed,
        },
        queries={watch.name: watch.query for watch in watches},
        truths=card.truths(),
    )
    report.write_text(page, encoding="utf-8")
    print_beside_truth(card)
    say(f"Report: {report}")
