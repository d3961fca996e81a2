from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scalstream.cli.options import DEFAULT_CONFIG, ConfigFile

if TYPE_CHECKING:
    from scalstream.config.daemon import Config


def coordinate(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Run the daemon, but leave reading and scoring documents to `screen`."""
    settings = _on_kafka(config)

    from scalstream.daemon import service

    service.run(config, settings, coordinating=True)


def screen(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Score a share of the documents and send their alerts, for `coordinate`. Run any number."""
    settings = _on_kafka(config)

    from scalstream.daemon.split import screener_service

    screener_service.screen(settings)


def export_secret(
    file: Annotated[Path, typer.Argument(help="A new file, which only you can read.")],
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Write the state's secret to a file, for screeners on other machines."""
    from scalstream.config.loading import load_config
    from scalstream.store.secret import existing_secret

    settings = load_config(config)
    secret = existing_secret(settings.secret.reveal() if settings.secret else None, settings.state)
    file.touch(mode=0o600, exist_ok=False)
    file.write_text(secret.hex() + "\n")
    typer.echo(f'Wrote {file}. In the screeners\' config, set secret = {{file = "{file.name}"}}.')


def _on_kafka(path: Path) -> "Config":
    from scalstream.config.loading import load_config

    config = load_config(path)
    if config.kafka is None:
        raise ValueError(f"{path} has no [kafka] table; on files, use `scalstream run`")
    return config
