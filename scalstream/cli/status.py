from datetime import UTC, datetime
from typing import Annotated

import typer

from scalstream.cli.options import DEFAULT_CONFIG, ConfigFile
from scalstream.cli.terminal import say


def status(
    config: ConfigFile = DEFAULT_CONFIG,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead.")] = False,
    demo: Annotated[
        bool, typer.Option("--demo", help="Of `demo --serve`. The default if there is no config.")
    ] = False,
) -> None:
    """Say how each watch is doing, whether or not the daemon is running."""
    import json

    from scalstream.cli.demo import running_demo_state
    from scalstream.cli.sentences import describe_daemon
    from scalstream.config.loading import load_config
    from scalstream.store.reader import is_in_use, last_snapshot

    state = (
        running_demo_state() if demo or (config == DEFAULT_CONFIG and not config.exists()) else None
    )
    if state:
        typer.echo("This is the demo, on synthetic posts.", err=True)
    elif demo:
        raise ValueError("no demo is running; `scalstream demo --serve` starts one")
    else:
        state = load_config(config).state
    snapshot, running = last_snapshot(state), is_in_use(state)
    if as_json:
        figures = snapshot.engine.model_dump(mode="json")
        figures |= snapshot.model_dump(mode="json", include={"destinations"})
        typer.echo(json.dumps({"running": running, "problems": snapshot.problems, **figures}))
    else:
        say(*describe_daemon(snapshot, running, datetime.now(UTC)))
