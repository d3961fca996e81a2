"""CSV and TSV."""

import _csv
import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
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
_BEFORE_A_ROW = re.compile("^[\0\ufeff]+", re.MULTILINE)
_NUMBER = re.compile(r"[\d\s.:/+-]+")


class OpenQuoteError(ValueError):
    """The text ends inside a quoted cell."""


def read_delimited(source: str, text: str, expected: Collection[str]) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    # Rotating a log leaves NULs, and joining files leaves byte-order marks.
    text = _BEFORE_A_ROW.sub("", text) if "\0" in text or "\ufeff" in text else text
    fits = {each: _fit(text[:_SAMPLE_CHARACTERS], each, expected) for each in _SEPARATORS}
    # With one column they all fit, and the file's name decides.
    separator = max(fits, key=lambda each: (fits[each], each == "\t" and ".tsv" in source.lower()))
    rows = _RowReader(source, list(io.StringIO(text, newline="")), separator, fits[separator][-1])
    grid = list(rows)
    if rows.has_strays:
        # Then nothing quoted this file, unless some row needs its quotes.
        plain = [(at, cells) for at, cells in enumerate(rows.literal(), 1) if not is_blank(cells)]
        grid = plain if len(plain) == len(grid) and _widths(plain) == _widths(grid) else grid
    return replace(table_of_grid(source, grid, expected, "line"), warnings=rows.warnings[:1])


def _widths(grid: Grid) -> list[int]:
    return [len(cells) for _, cells in grid]


class _RowReader:
    """Reads rows as CSV has them. TSV is often written with no quoting, and a text may begin with
    a quote. So there a quote is a character like any other, if it would swallow whole rows.
    """

    def __init__(self, source: str, lines: list[str], separator: str, width: int) -> None:
        self._source, self._lines, self._separator, self._width = source, lines, separator, width
        self.has_strays = False
        self._is_quoted = bool(lines) and lines[0].startswith('"') and f'"{separator}"' in lines[0]
        self.warnings: list[str] = []

    def literal(self, start: int = 0, end: int | None = None) -> list[list[str]]:
        return [line.rstrip("\r\n").split(self._separator) for line in self._lines[start:end]]

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        start = 0
        while start < len(self._lines):
            rest = map(self._lines.__getitem__, range(start, len(self._lines)))
            reader, before = _csv_reader(rest, self._separator), start
            try:
                for cells in reader:
                    end = before + reader.line_num
                    is_odd = end > start + 1 or len(cells) < self._width
                    if is_odd and not self._is_quoted and self._has_stray_quote(start, end, cells):
                        break
                    if not is_blank(cells):
                        yield start + 1, cells
                    start = end
                else:
                    return
            except csv.Error as error:
                if self._separator != "\t" or len(self.literal(start, start + 1)[0]) != self._width:
                    raise (OpenQuoteError if "end of data" in str(error) else ValueError)(
                        f"{self._source}, line {start + 1}: a quoted cell does not end at a"
                        ' separator; is the file cut short, or a " inside it not doubled?'
                    ) from None
            self.has_strays = True
            yield start + 1, self.literal(start, start + 1)[0]
            start += 1

    def _has_stray_quote(self, start: int, end: int, cells: list[str]) -> bool:
        rows = [row for row in self.literal(start, end) if not is_blank(row)]
        if not rows or len(rows[0]) < self._width or (len(rows) == 1 and len(cells) >= self._width):
            return False
        # Where this row has a number, such as an id, so would a swallowed one.
        first = rows[0][: self._width]
        numeric = [at for at, own in enumerate(first) if _NUMBER.fullmatch(own)][:1]
        # Then a row may also lack its last cells, as when they are empty.
        fewest = min(max(numeric[0] + 1, 2), self._width) if numeric else self._width
        alike = [
            row
            for row in rows[1:]
            if len(row) >= fewest and all(_NUMBER.fullmatch(row[at]) for at in numeric)
        ]
        if len(alike) < 0.75 * (len(rows) - 1):
            return False
        if self._separator == "\t" and len(rows[0]) == self._width > 1:
            return True
        if len(alike) > 1 or (alike and numeric):
            self.warnings.append(
                f"{self._source}, line {start + 1}: a quoted cell runs on to line {end}, over lines"
                ' that look like rows. It is read as one cell; if it is not, double its "'
            )
        return False


def _csv_reader(lines: Iterator[str], separator: str) -> "_csv.Reader":
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def _fit(sample: str, separator: str, expected: Collection[str]) -> tuple[bool, bool, float, int]:
    """How well a separator explains the top of a file. Greater is better. Last is its width."""
    reader = _csv_reader(io.StringIO(sample, newline=""), separator)
    grid: Grid = []
    with suppress(csv.Error):
        grid.extend(islice(((0, cells) for cells in reader if not is_blank(cells)), SAMPLE_ROWS))
    if not grid:
        return False, False, 0, 0
    header, *rows = (cells for _, cells in grid[header_position(grid, expected) :])
    regular = sum(len(cells) == len(header) for cells in rows) / max(len(rows), 1)
    return holds_any(header, expected), len(header) > 1, regular, len(header)
