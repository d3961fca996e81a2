"""A table of text cells, and how to find a column in it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

TEXT_NAMES = ("text", "full_text", "body", "content", "message", "post", "comment", "description")
"""What a column of documents is commonly called."""
MOST_COLUMNS = 2000
_MOST_NAMED = 20


def plain_name(name: str) -> str:
    """
    >>> plain_name(" Document ID"), plain_name("document-id")
    ('document_id', 'document_id')
    """
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def listed(names: Sequence[str]) -> str:
    """Names for a one-line message, without terminal escapes."""
    shown = ", ".join(repr(name[:40]) for name in names[:_MOST_NAMED])
    return f"{shown} and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else shown


@dataclass(frozen=True)
class Table:
    """A file's rows and columns, with every cell as text."""

    source: str
    """The file's name, for messages."""
    columns: list[str]
    """Distinct names. Those of nested JSON fields have dots."""
    rows: list[list[str]]
    """Each has a cell for every column; a missing value is empty."""
    numbers: list[int]
    """The line or row of the file at which each row begins."""
    warnings: list[str] = field(default_factory=list)

    def find(self, name: str) -> int | None:
        """A column's position, whatever its case or spacing. An exact match wins."""
        if name in self.columns:
            return self.columns.index(name)
        found = [column for column in self.columns if plain_name(column) == plain_name(name)]
        if len(found) > 1:
            raise ValueError(f"{self.source}: {name!r} could mean any of {listed(found)}")
        return self.columns.index(found[0]) if found else None
