from pathlib import Path
from typing import Annotated

import typer

from scalstream.cli.options import parse_target


def replay(
    corpus: Annotated[Path, typer.Argument(help="JSON Lines with id, text and topics.")],
    topics: Annotated[Path, typer.Option(metavar="FILE", help="A JSON list of topic and query.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the messages.")],
    label_share: Annotated[
        float, typer.Option(help="Requests per document, for each watch.")
    ] = 0.03,
    window: Annotated[int, typer.Option(help="The documents that estimates describe.")] = 30_000,
    label_delay: Annotated[
        int, typer.Option(min=0, help="Documents that arrive before a request is answered.")
    ] = 250,
    audit_every: Annotated[
        int, typer.Option(min=0, help="Documents between audits; 0 is never.")
    ] = 0,
    target: Annotated[str, typer.Option(help='A recall, or "f1".')] = "0.9",
    confident: Annotated[
        bool, typer.Option("--confident", help="Hold recall's lower bound at the target.")
    ] = False,
    seed: Annotated[int, typer.Option(help="The same seed gives the same output.")] = 0,
) -> None:
    """Run the engine over a labelled file, in order, with a simulated reviewer."""
    from threadpoolctl import threadpool_limits

    from scalstream.cli.figures import print_beside_truth
    from scalstream.cli.progress import counting
    from scalstream.config.engine import Watch
    from scalstream.report.document import render_report
    from scalstream.simulation.corpus import count_topics, misspelt_topics, read_corpus, read_topics
    from scalstream.simulation.output import MessageFiles
    from scalstream.simulation.replay import Replay, replay_settings
    from scalstream.simulation.scorecard import Scorecard

    aim = {"target": parse_target(target), "confident": confident}
    watches = [Watch(**dict(watch) | aim) for watch in read_topics(topics)]
    settings = replay_settings(watches, label_share, window, audit_every)
    # A first pass finds a bad line before the work rather than after it.
    labelled = count_topics(corpus)
    if not any(labelled):
        raise ValueError(f'{corpus}: no document has "topics", so there is nothing to learn from')
    for warning in misspelt_topics(labelled, watches):
        typer.echo(f"{corpus}: {warning}", err=True)
    card, run = Scorecard(), Replay(settings, label_delay, seed)
    documents = counting(read_corpus(corpus), "Replaying", labelled.total())
    with threadpool_limits(1), MessageFiles(out) as files:
        files.write(card.hearing(run.run(card.reading(documents))))
    report = render_report(
        f"Replay of {corpus.name}",
        card.estimates,
        note="A simulated reviewer answered each request from the file's own labels.",
        facts={
            "Documents": f"{card.documents:,}",
            "Window": f"{window:,} documents",
            "Label share": label_share,
            "Label delay": f"{label_delay:,} documents",
            "Target": target,
            "Seed": seed,
        },
        queries={watch.name: watch.query for watch in watches},
        truths=card.truths(),
    )
    (out / "report.html").write_text(report, encoding="utf-8")
    print_beside_truth(card)
