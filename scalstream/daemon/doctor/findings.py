from collections.abc import Iterator
from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """One line of `scalstream doctor`'s output."""

    level: Literal["ok", "warning", "problem"]
    """A problem keeps the daemon from working."""
    text: str
    """It quotes no document and no secret."""


Findings = Iterator[Finding]


def ok(text: str) -> Finding:
    return Finding("ok", text)


def warning(text: str) -> Finding:
    return Finding("warning", text)


def problem(text: str) -> Finding:
    return Finding("problem", text)
