"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_CONFIG = Path("scalstream.toml")
ConfigFile = Annotated[
    Path,
    typer.Option("--config", "-c", metavar="FILE", envvar="SCALSTREAM_CONFIG", help="The config."),
]
