"""Options that several commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

import typer

DEFAULT_CONFIG = Path("scalstream.toml")
ConfigFile = Annotated[
    Path,
    typer.Option("--config", "-c", metavar="FILE", envvar="SCALSTREAM_CONFIG", help="The config."),
]
CorpusFile = Annotated[Path, typer.Argument(help="JSON, CSV, TSV or xlsx, with text and topics.")]
TopicsFile = Annotated[Path, typer.Option(metavar="FILE", help="A JSON list of topic and query.")]
ResultsFolder = Annotated[
    Path, typer.Option(metavar="DIR", help="For the messages and report.html.")
]
TargetText = Annotated[str, typer.Option(help='A recall, or "f1".')]
Confident = Annotated[
    bool, typer.Option("--confident", help="Hold recall's lower bound at the target.")
]
EncoderOption = Annotated[
    str,
    typer.Option(
        metavar="MODEL",
        help="Reads meaning: default, multilingual, a hub's model, a folder or none.",
    ),
]
Signals = Annotated[
    list[str] | None,
    typer.Option(metavar="PATH", help="A numeric field for the ranker. It may be repeated."),
]
Seed = Annotated[int, typer.Option(help="The same seed gives the same output.")]


def refuse_overwriting(inputs: Iterable[Path | None], outputs: Iterable[Path]) -> None:
    read = {path.resolve() for path in inputs if path}
    for output in outputs:
        if output.resolve() in read:
            raise ValueError(f"{output} is an input, and would be overwritten; write elsewhere")


def parse_target(text: str) -> float | Literal["f1"]:
    try:
        return "f1" if text.lower() == "f1" else float(text)
    except ValueError:
        raise ValueError(
            f'target must be a recall between 0 and 1, or "f1", not {text!r}'
        ) from None
