"""Lines, tables and progress bars. Names and texts in them come from users, and stay text."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

import typer

Item = TypeVar("Item")


def printable(text: str) -> str:
    """Without line breaks or terminal escapes."""
    return "".join(character if character.isprintable() else " " for character in text)


def say(*lines: str, err: bool = False) -> None:
    for line in lines:
        typer.echo(printable(line), err=err)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table(*headings, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(printable, row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000  # a file or a pipe gets whole lines
    console.print(table)


def counting(items: Iterable[Item], description: str, total: int) -> Iterable[Item]:
    """With a progress bar on standard error, where that is a terminal."""
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    if not console.is_terminal:
        return items
    return track(items, description, total, console=console, transient=True)


def warn(line: str) -> None:
    say(line, err=True)
