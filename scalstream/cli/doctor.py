from collections import Counter
from typing import Annotated

import typer

from scalstream.cli.options import DEFAULT_CONFIG, ConfigFile
from scalstream.cli.terminal import say


def doctor(
    config: ConfigFile = DEFAULT_CONFIG,
    send_test: Annotated[
        bool, typer.Option("--send-test", help="Send a test notification to each destination.")
    ] = False,
) -> None:
    """Check the config, state, disk, broker, topics and some real records. It changes nothing."""
    import logging

    from scalstream.daemon.doctor.checkup import examine

    # Its findings give the cause of a failed connection once, and not for each attempt.
    logging.getLogger("kafka").addHandler(logging.NullHandler())
    levels = Counter[str]()
    for subject, finding in examine(config, send_test):
        levels[finding.level] += 1
        level = finding.level.upper() if finding.level == "problem" else finding.level
        say(f"{level:8} {subject:10} {finding.text}")
    typer.echo(f"\nProblems: {levels['problem']}. Warnings: {levels['warning']}.")
    if levels["problem"]:
        raise typer.Exit(1)
