from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scalstream.cli.options import DEFAULT_CONFIG, ConfigFile, refuse_overwriting
from scalstream.cli.reading import (
    Dates,
    EachPath,
    Encoding,
    Html,
    IdPath,
    Sheet,
    TextPaths,
    reading_from,
)
from scalstream.cli.terminal import say

if TYPE_CHECKING:
    from scalstream.store.rows import LabelRow

labels = typer.Typer(help="Export or import verdicts.", no_args_is_help=True, rich_markup_mode=None)
_MOST_ROWS_AT_ONCE = 1000


@labels.command("export")
def export_labels(
    file: Annotated[Path, typer.Argument(help="The .csv or .jsonl file to write.")],
    config: ConfigFile = DEFAULT_CONFIG,
    watch: Annotated[str | None, typer.Option(help="Only this watch's.")] = None,
    retired: Annotated[
        bool, typer.Option("--retired", help="Also those of removed and redefined watches.")
    ] = False,
) -> None:
    """Write every verdict with its text, who gave it and when."""
    from scalstream.config.loading import load_config
    from scalstream.store.labels import stored_labels
    from scalstream.transport.files.labels import write_labels

    settings = load_config(config)
    inputs = (settings.files.documents, settings.files.labels) if settings.files else ()
    refuse_overwriting(inputs, [file])
    count = write_labels(file, stored_labels(settings.state, watch, retired))
    typer.echo(f"Wrote {count:,} labels to {file}.")


@labels.command("import")
def import_labels(
    file: Annotated[Path, typer.Argument(help="JSON, CSV, TSV or xlsx, with text and verdict.")],
    config: ConfigFile = DEFAULT_CONFIG,
    watch: Annotated[str | None, typer.Option(help="The watch that gets them all.")] = None,
    text: TextPaths = None,
    verdict: Annotated[
        str | None, typer.Option(metavar="PATH", help="The field or column of verdicts.")
    ] = None,
    relevant: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS", help="Counts as relevant, and others as not. Repeatable."),
    ] = None,
    id: IdPath = None,
    each: EachPath = None,
    html: Html = False,
    encoding: Encoding = "utf-8",
    sheet: Sheet = None,
    dates: Dates = None,
) -> None:
    """Add verdicts from a file. They train the model, and stay out of estimates."""
    from scalstream.cli.client import DaemonClient
    from scalstream.config.loading import load_config
    from scalstream.store.reader import is_in_use
    from scalstream.transport.files.labels import read_labels

    settings = load_config(config)
    reading = reading_from(text, id, each, html, encoding, sheet, dates)
    found = read_labels(file, watch, reading, verdict, relevant or ())
    rows = found.rows
    say(*found.warnings, err=True)
    if settings.state.exists() and is_in_use(settings.state):
        daemon, imported = DaemonClient(settings, "admin"), 0
        try:
            for chunk in _chunks(rows):
                imported += daemon.post("labels/import", {"labels": chunk})["imported"]
        except (ValueError, OSError) as error:
            raise ValueError(
                f"{error}. {imported:,} labels were imported; importing again repeats none"
            ) from None
    else:
        from scalstream.daemon.maintenance.imports import import_while_stopped

        imported = import_while_stopped(settings, rows)
    typer.echo(f"Imported {imported:,} labels; {len(rows) - imported:,} were on record already.")
    if found.unjudged:
        typer.echo(f"Rows without a verdict, passed over: {found.unjudged:,}.")
    if found.without_text:
        typer.echo(f"Rows without a text, passed over: {found.without_text:,}.")
    if found.disputed:
        typer.echo(
            f"Rows whose verdicts disagree, passed over: {len(found.disputed):,}."
            f" The first is {found.disputed[0]}."
        )


def _chunks(rows: Sequence["LabelRow"]) -> Iterator[list["LabelRow"]]:
    """The rows in chunks that each fit one HTTP request."""
    from scalstream.transport.files.labels import MOST_ROW_BYTES

    chunk: list[LabelRow] = []
    size = 0
    for row in rows:
        length = len(row.model_dump_json().encode())
        if len(chunk) == _MOST_ROWS_AT_ONCE or size + length > MOST_ROW_BYTES:
            yield chunk
            chunk, size = [], 0
        chunk.append(row)
        size += length
    yield chunk
