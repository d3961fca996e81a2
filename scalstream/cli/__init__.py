"""The `scalstream` command. Each command imports its heavy libraries only when it runs."""

from scalstream.cli import early_hangup  # noqa: F401

# isort: split
import io
import sys
from typing import Annotated

import typer

from scalstream.cli.audit import audit
from scalstream.cli.backup import backup, restore
from scalstream.cli.batch import batch
from scalstream.cli.dead_letters import dead_letters
from scalstream.cli.demo import demo
from scalstream.cli.doctor import doctor
from scalstream.cli.explain import explain
from scalstream.cli.forget import forget
from scalstream.cli.init import init
from scalstream.cli.label_studio import label_studio
from scalstream.cli.labels import labels
from scalstream.cli.memory import collect_seldom
from scalstream.cli.plan import plan
from scalstream.cli.preview import preview
from scalstream.cli.replay import replay
from scalstream.cli.report import export_sample, report
from scalstream.cli.review import review
from scalstream.cli.run import run
from scalstream.cli.split import coordinate, export_secret, screen
from scalstream.cli.status import status
from scalstream.cli.study import study

app = typer.Typer(
    name="scalstream",
    no_args_is_help=True,
    add_completion=False,
    # A traceback with local variables would show documents and secrets.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_FIRST_STEPS = demo, review, plan, init, doctor, run, status, explain, audit, report, export_sample
_UPKEEP = backup, restore, forget, label_studio, coordinate, screen, export_secret
_EXPERIMENTS = preview, replay, batch, study
for command in (*_FIRST_STEPS, *_UPKEEP, *_EXPERIMENTS):
    # Left to itself, `--help` cuts each line of its list short.
    app.command(short_help=(command.__doc__ or "").partition(".")[0] + ".")(command)
app.add_typer(labels, name="labels")
app.add_typer(dead_letters, name="dead-letters")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"scalstream {version('scalstream')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Watch a text stream for rare threats, and know how much of them you catch."""


def _one_line(error: Exception) -> str:
    pydantic = sys.modules.get("pydantic")
    if pydantic and isinstance(error, pydantic.ValidationError):
        from scalstream.config.problems import describe

        return describe(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return " ".join(str(error).splitlines())


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the terminal's encoding lacks must not end a command.
        sys.stdout.reconfigure(errors="backslashreplace")
    collect_seldom()
    try:
        app()
    except (ValueError, OSError) as error:
        typer.echo(f"scalstream: {_one_line(error)}", err=True)
        sys.exit(1)
