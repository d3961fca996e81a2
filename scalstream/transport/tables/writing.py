"""Write CSV in which no user's text can become a formula."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import TextIO

Cell = str | int | float | None
_FORMULA = re.compile(r"'*(?:[\t\r\n]|[\s\0]*[=+\-@＝＋－＠])")
_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


def guarded(text: str) -> str:
    """With an apostrophe in front, if a spreadsheet might evaluate it.

    >>> [guarded(text) for text in ("=1+1", "'=1+1", "-5", "'tis")]
    ["'=1+1", "''=1+1", '-5', "'tis"]
    """
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unguarded(cell: str) -> str:
    """The text that `guarded` was given, for reading back a file that was written here."""
    return cell[1:] if cell.startswith("'") and guarded(cell[1:]) == cell else cell


def as_cell(value: object) -> Cell:
    """What is neither a text nor a number becomes JSON."""
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    if isinstance(value, str | int | float | None) and not isinstance(value, bool):
        return value
    return json.dumps(value, ensure_ascii=False)


def csv_parts(header: Sequence[str], parts: Iterable[Iterable[Sequence[Cell]]]) -> Iterator[str]:
    """What `write_csv` writes, a part at a time."""
    yield "\ufeff"
    for rows in chain([[header]], parts):
        write_rows(buffer := io.StringIO(), rows)
        yield buffer.getvalue()


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """Replace the file whole, or not at all. The byte-order mark tells Excel that it is UTF-8."""
    with replacing(path, encoding="utf-8-sig") as opened:
        write_rows(opened, [header])
        write_rows(opened, rows)


def write_rows(opened: TextIO, rows: Iterable[Sequence[Cell]]) -> None:
    csv.writer(opened, quoting=csv.QUOTE_NONNUMERIC).writerows(
        [guarded(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )


@contextmanager
def replacing(path: Path, encoding: str = "utf-8") -> Iterator[TextIO]:
    """A file that takes the place of `path` once it is complete."""
    partial = path.with_name(f"{path.name}.partial")
    try:
        with partial.open("w", encoding=encoding, newline="") as opened:
            yield opened
        partial.replace(path)
    except OSError as error:
        # Name the file that the user asked for, not the temporary one.
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)
