"""Excel workbooks."""

import io
import zipfile
from collections.abc import Collection
from datetime import date, time

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from scalstream.transport.tables.grid import (
    Grid,
    header_position,
    holds_any,
    is_blank,
    table_of_grid,
)
from scalstream.transport.tables.table import Table, listed


def read_workbook(
    source: str, data: bytes, expected: Collection[str], sheet: str | None, most_bytes: int
) -> Table:
    """The named sheet, or the only one with data, or the only one with an expected column."""
    try:
        if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).filelist) > most_bytes:
            raise ValueError(f"{source} unpacks to over {most_bytes >> 20} MiB")
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if sheet is not None and sheet not in book.sheet_names:
            raise ValueError(f"{source} has no sheet {sheet!r}, only {listed(book.sheet_names)}")
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        names = shown if sheet is None else [sheet]
        grids = {name: grid for name in names if (grid := _grid(book, name))}
    except (CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(
            f"{source} cannot be read as an xlsx workbook ({error}); other documents are not read"
        ) from None
    likely = [
        name
        for name, grid in grids.items()
        if holds_any(grid[header_position(grid, expected)][1], expected)
    ] or list(grids)
    if len(likely) > 1:
        raise ValueError(
            f"{source} has the sheets {listed(likely)}; name one with --sheet, or files.sheet"
        )
    return table_of_grid(source, grids[likely[0]] if likely else [], expected, "row")


def _grid(book: CalamineWorkbook, name: str) -> Grid:
    rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    numbered = enumerate(([_as_text(value) for value in row] for row in rows), 1)
    return [(number, cells) for number, cells in numbered if not is_blank(cells)]


def _as_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bool):
        return str(value).lower()
    return value.isoformat() if isinstance(value, date | time) else str(value)
