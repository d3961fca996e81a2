"""From the rows of a sheet to a table: which row is the header, and which rows are data."""

from collections import Counter
from collections.abc import Collection, Sequence

from scalstream.transport.tables.table import Table, plain_name

Grid = list[tuple[int, list[str]]]
"""The rows that are not blank, each with its number in the file."""
SAMPLE_ROWS = 200
_MOST_TITLE_ROWS = 10


def is_blank(cells: Sequence[str]) -> bool:
    return not any(map(str.strip, cells))


def holds_any(cells: Sequence[str], names: Collection[str]) -> bool:
    return any(plain_name(cell) in names for cell in cells)


def header_position(grid: Grid, expected: Collection[str]) -> int:
    """Titles above a header fill fewer cells than the rows below it."""
    filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in grid[:SAMPLE_ROWS]]
    usual = max(Counter(filled).items(), key=lambda item: (item[1], item[0]))[0]
    first_full = next(position for position, count in enumerate(filled) if count >= usual)
    for position in range(first_full + 1):
        if holds_any(grid[position][1], expected):
            return position
    # A narrow table's title looks like data, so look for a known name that occurs just once.
    named = [at for at, (_, cells) in enumerate(grid[:SAMPLE_ROWS]) if holds_any(cells, expected)]
    if usual <= 2 and len(named) == 1 and named[0] <= _MOST_TITLE_ROWS:
        return named[0]
    return first_full


def table_of_grid(source: str, grid: Grid, expected: Collection[str], unit: str) -> Table:
    """`unit` is what the rows' numbers count: "line" or "row"."""
    if not grid:
        raise ValueError(f"{source} is empty")
    position = header_position(grid, expected)
    header, width = grid[position][1], len(grid[position][1])
    rows, numbers = [], []
    for number, cells in grid[position + 1 :]:
        if not is_blank(cells[width:]):
            or_a_list = ', and a plain list of texts needs "text" as its first line'
            raise ValueError(
                f"{source}, {unit} {number}: {len(cells)} cells under a header of {width}; "
                "a text that holds the separator needs double quotes around it"
                + ("" if holds_any(header, expected) else or_a_list)
            )
        if cells != header:  # as in files that were joined end to end
            rows.append(cells[:width] + [""] * (width - len(cells)))
            numbers.append(number)
    used = [at for at in range(width) if header[at].strip() or any(row[at] for row in rows)]
    if len(used) < width:
        rows = [[row[at] for at in used] for row in rows]
    names = [header[at].strip() or f"column {at + 1}" for at in used]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        if holds_any(twice, expected):
            raise ValueError(f"{source}: several columns are named {twice[0]!r}; rename one")
        names = [f"{name} ({at})" if name in twice else name for at, name in enumerate(names, 1)]
    return Table(source, names, rows, numbers)
