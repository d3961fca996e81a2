"""CSV and TSV."""

import csv
import io
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice

from scalstream.transport.tables.grid import (
    SAMPLE_ROWS,
    Grid,
    header_position,
    holds_any,
    is_blank,
    table_of_grid,
)
from scalstream.transport.tables.table import Table

_SEPARATORS = ",;\t|"
_SAMPLE_CHARACTERS = 1 << 22


def read_delimited(source: str, text: str, expected: Collection[str]) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    sample = text[:_SAMPLE_CHARACTERS]
    separator = max(_SEPARATORS, key=lambda separator: _fit(sample, separator, expected))
    try:
        grid = list(_rows(text, separator))
    except csv.Error as error:
        grid = _unquoted_tabs(text) if separator == "\t" else []
        if not grid:
            raise ValueError(f"{source}, {error}") from None
    return table_of_grid(source, grid, expected, "line")


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    first_line = 1
    try:
        for cells in reader:
            if not is_blank(cells):
                yield first_line, cells
            first_line = reader.line_num + 1
    except csv.Error:
        raise csv.Error(
            f"line {first_line}: a quoted cell does not end at a separator; "
            'is the file cut short, or a " inside it not doubled?'
        ) from None


def _unquoted_tabs(text: str) -> Grid:
    """Plain TSV, in which a quote is a character like any other. Empty if the rows are ragged."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter="\t", quoting=csv.QUOTE_NONE)
    grid = [(reader.line_num, cells) for cells in reader if not is_blank(cells)]
    return grid if len({len(cells) for _, cells in grid}) == 1 else []


def _fit(sample: str, separator: str, expected: Collection[str]) -> tuple[bool, bool, float, int]:
    """How well a separator explains the top of a file. Greater is better."""
    grid: Grid = []
    with suppress(csv.Error):
        grid.extend(islice(_rows(sample, separator), SAMPLE_ROWS))
    if not grid:
        return False, False, 0, 0
    header, *rows = (cells for _, cells in grid[header_position(grid, expected) :])
    regular = sum(len(cells) == len(header) for cells in rows) / max(len(rows), 1)
    return holds_any(header, expected), len(header) > 1, regular, len(header)
