from pathlib import Path
from typing import Annotated

import typer

from scalstream.cli.options import DEFAULT_CONFIG, ConfigFile, refuse_overwriting


def backup(
    file: Annotated[Path, typer.Argument(help="The copy to write.")],
    config: ConfigFile = DEFAULT_CONFIG,
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite the file, once the new copy is whole.")
    ] = False,
) -> None:
    """Copy the state file safely, whether or not the daemon is running."""
    from scalstream.config.loading import load_config
    from scalstream.store.backups import back_up

    settings = load_config(config)
    inputs = (settings.files.documents, settings.files.labels) if settings.files else ()
    refuse_overwriting([config, *inputs], [file])
    back_up(settings.state, file, replace)
    typer.echo(f"Wrote {file}, {file.stat().st_size / 1e6:,.1f} MB. It holds documents' text.")


def restore(
    file: Annotated[Path, typer.Argument(help="A copy that `backup` wrote.")],
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Put a backup in the state file's place. Stop the daemon first."""
    from scalstream.config.loading import load_config
    from scalstream.store import backups

    state = load_config(config).state
    replaced = backups.restore(state, file)
    typer.echo(f"Restored {state}. The next run reads on from where the backup had got to.")
    if replaced:
        typer.echo(f"The file that was there is now {replaced}; delete it when all is well.")
