"""A progress bar on standard error, where that is a terminal."""

from collections.abc import Iterable
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")


def counting(items: Iterable[Item], description: str, total: int) -> Iterable[Item]:
    console = Console(stderr=True)
    if not console.is_terminal:
        return items
    return track(items, description, total, console=console, transient=True)
