from datetime import UTC, datetime
from typing import Annotated

import typer

from scalstream.cli.options import DEFAULT_CONFIG, ConfigFile
from scalstream.cli.terminal import say


def audit(
    watch: Annotated[
        str | None, typer.Argument(help="The watch's name, if there are several.")
    ] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    cancel: Annotated[
        bool, typer.Option("--cancel", help="End the running audit instead. Its verdicts are kept.")
    ] = False,
) -> None:
    """Ask the running daemon to start an audit of a watch, or to cancel one."""
    from scalstream.cli.client import DaemonClient
    from scalstream.cli.sentences import describe_audit
    from scalstream.config.loading import load_config
    from scalstream.status import AuditProgress
    from scalstream.store.reader import last_snapshot

    settings = load_config(config)
    snapshot = last_snapshot(settings.state)
    names = [status.name for status in snapshot.engine.watches]
    if watch is None and len(names) == 1:
        watch = names[0]
    if watch not in names:
        raise ValueError(f"name one of the running watches: {', '.join(names)}")
    if cancel:
        try:
            DaemonClient(settings, "admin").delete("audits", {"watch": watch})
        except KeyError as absent:
            raise ValueError(absent.args[0]) from None
        say(f"Cancelled the audit of {watch}. Its verdicts are kept.")
        return
    try:
        answer = DaemonClient(settings, "admin").post("audits", {"watch": watch})
    except KeyError:
        raise ValueError("the watch has just been removed") from None
    say(f"Started an audit of {watch}. `scalstream status` follows it.")
    for running in answer["running"]:
        say(*describe_audit(AuditProgress.model_validate(running), datetime.now(UTC)))
