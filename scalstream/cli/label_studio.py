import logging
import os
import time
from contextlib import closing, suppress
from typing import Annotated

import typer

from scalstream.cli.options import DEFAULT_CONFIG, ConfigFile

log = logging.getLogger(__name__)

TOKEN_VARIABLE = "LABEL_STUDIO_API_KEY"
_BUSY_SECONDS, _QUIET_SECONDS = 5, 60


def label_studio(
    url: Annotated[str, typer.Option(envvar="LABEL_STUDIO_URL", help="Label Studio's address.")],
    config: ConfigFile = DEFAULT_CONFIG,
    project: Annotated[str, typer.Option(help="The project's title.")] = "scalstream",
    watch: Annotated[str | None, typer.Option(help="Only this watch's requests.")] = None,
    once: Annotated[bool, typer.Option("--once", help="Exchange once, and end.")] = False,
) -> None:
    """Send label requests to Label Studio, and bring its verdicts to the running daemon.

    The token is read from the variable LABEL_STUDIO_API_KEY. The project is made if need be.
    """
    from scalstream.cli.client import DaemonClient
    from scalstream.config.loading import load_config
    from scalstream.connectors.label_studio import Connector
    from scalstream.connectors.label_studio_api import LabelStudio
    from scalstream.daemon import logs

    settings = load_config(config)
    if not (token := os.environ.get(TOKEN_VARIABLE, "").strip()):
        raise ValueError(f"set {TOKEN_VARIABLE} to a token from Label Studio's account settings")
    with closing(LabelStudio(url, token)) as studio, suppress(KeyboardInterrupt):
        connector = Connector(DaemonClient(settings, "reviewer"), studio, project, watch)
        if once:
            typer.echo("Sent {:,} labels, and made {:,} tasks.".format(*connector.sync()))
            return
        logs.configure(settings.log)
        pause: float = _BUSY_SECONDS
        while True:
            try:
                labels, tasks = connector.sync()
            except OSError as error:
                labels = tasks = 0
                log.error("not working, and trying again", extra={"problem": error})
            if labels or tasks:
                log.info("exchanged", extra={"labels": labels, "tasks": tasks})
            # Each exchange renews every lease, so it is done seldom while nobody is labelling.
            pause = _BUSY_SECONDS if labels or tasks else min(1.2 * pause, _QUIET_SECONDS)
            time.sleep(pause)
