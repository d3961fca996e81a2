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

    from scalstream.config.engine import Watch
    from scalstream.simulation.corpus import read_corpus, read_topics
    from scalstream.simulation.output import MessageFiles
    from scalstream.simulation.replay import Replay, replay_settings

    aim = {"target": parse_target(target), "confident": confident}
    watches = [Watch.model_validate(w.model_dump() | aim) for w in read_topics(topics)]
    run = Replay(replay_settings(watches, label_share, window, audit_every), label_delay, seed)
    with threadpool_limits(1), MessageFiles(out) as files:
        files.write(run.run(read_corpus(corpus)))
