"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

DEFAULT_CONFIG = Path("scalstream.toml")
ConfigFile = Annotated[
    Path,
    typer.Option("--config", "-c", metavar="FILE", envvar="SCALSTREAM_CONFIG", help="The config."),
]


def parse_target(text: str) -> float | Literal["f1"]:
    try:
        return "f1" if text.lower() == "f1" else float(text)
    except ValueError:
        raise ValueError(
            f'target must be a recall between 0 and 1, or "f1", not {text!r}'
        ) from None
