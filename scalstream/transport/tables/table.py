"""A table of text cells, and how to find a column in it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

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
    places: list[str]
    """Where each row is in the file, such as "line 7"."""

    def find(self, name: str) -> int | None:
        """A column's position, whatever its case or spacing. An exact match wins."""
        if name in self.columns:
            return self.columns.index(name)
        found = [column for column in self.columns if plain_name(column) == plain_name(name)]
        if len(found) > 1:
            raise ValueError(f"{self.source}: {name!r} could mean any of {listed(found)}")
        return self.columns.index(found[0]) if found else None

    def cells(self, name: str) -> list[str]:
        if (position := self.find(name)) is None:
            raise ValueError(
                f"{self.source} has no column {name!r}; its columns are {listed(self.columns)}"
            )
        return [row[position] for row in self.rows]

    def text_column(self) -> str:
        """The column called "text", or else the only one with a name of that kind."""
        if (position := self.find("text")) is not None:
            return self.columns[position]
        likely = [
            column for column in self.columns if plain_name(column).rpartition(".")[2] in TEXT_NAMES
        ]
        if len(likely) != 1:
            raise ValueError(
                f"{self.source}: cannot tell which column holds the text; "
                f"name it with --text. The columns are {listed(self.columns)}"
            )
        return likely[0]
