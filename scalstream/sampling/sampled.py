"""Sampled documents: one as it is stored, and those of a slice as arrays."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scalstream.text.columns import Places, from_columns
from scalstream.text.document import Document, DocumentColumns

Cells = NDArray[np.uint16]
Numbers = NDArray[np.int64]

_CELL_BITS = 16
IN_A_CAMPAIGN = 1 << 13
NOT_COVERED = 1 << 14
"""In place of a cell, where a watch did not screen the arrival, or its `only` left it out."""
_NOTHING_MORE = [None, None, None]
_COLUMNS = {
    "numbers": np.int64,
    "keys": np.float64,
    "fingerprints": np.uint64,
    "hours": np.int64,
    "id_hashes": np.int64,
    "in_campaign": np.bool_,
    "held": np.bool_,
    "unsaved": np.bool_,
}

_Fields = dict[str, Any] | None
StoredRow = (
    tuple[int, int, float, int, str, str, _Fields, tuple[int, ...], int, int]
    | tuple[
        int, int, float, int, str, str, _Fields, tuple[int, ...], int, int,
        dict[str, float] | None, str | None, dict[str, str] | None,
    ]
    | tuple[int, int, float, int, str, str, _Fields, tuple[int, ...], int]
)  # fmt: skip
"""The longest form ends with signals, embedding and attributes. Format 1 lacks the hour too."""


class SampledDocument(NamedTuple):
    """An arrival in the reservoir."""

    number: int
    slice: int
    key: float
    fingerprint: int
    document: Document
    watches: tuple[int, ...]
    cells: int
    """Where each of `watches` put it on arrival: its rank, score and alert decision. Packed."""
    hour: int = 0
    """In which it came, or 0 if that was not recorded."""

    def cell_for(self, watch: int) -> int | None:
        """
        >>> SampledDocument(1, 1, 0.5, 1, None, (7, 9), cells=3001 + (12 << 16)).cell_for(9)
        12
        """
        if watch not in self.watches:
            return None
        cell = (self.cells >> _CELL_BITS * self.watches.index(watch)) % (1 << _CELL_BITS)
        return None if cell & NOT_COVERED else cell


class NewDocuments(NamedTuple):
    """Arrivals of one slice, on their way into its table."""

    keys: NDArray[np.float64]
    fingerprints: NDArray[np.uint64]
    hours: Numbers
    documents: DocumentColumns
    watches: tuple[int, ...]
    cells: NDArray[np.integer]
    """A column for each watch or, without any, one that only marks campaigns."""

    @classmethod
    def of_stored(cls, rows: Sequence[StoredRow]) -> "NewDocuments":
        """The rows must have one length and the same watches."""
        _, _, keys, fingerprints, names, texts, fields, watches, cells, *more = zip(
            *rows, strict=True
        )
        width = max(len(watches[0]), 1)
        packed = b"".join(each.to_bytes(2 * width, "little") for each in cells)
        return cls(
            np.array(keys, np.float64),
            np.array(fingerprints, np.uint64),
            np.array(more[0] if more else [0] * len(rows), np.int64),
            DocumentColumns.made_of(names, texts, fields, *more[1:]),
            watches[0],
            np.frombuffer(packed, "<u2").reshape(-1, width),
        )


class SliceTable:
    """One slice's sampled documents. A row never moves, so others may keep its place.

    The arrays have spare room after the first `size` rows.
    """

    numbers: Numbers
    keys: NDArray[np.float64]
    fingerprints: NDArray[np.uint64]
    hours: Numbers
    id_hashes: Numbers
    in_campaign: NDArray[np.bool_]
    held: NDArray[np.bool_]
    """False once the document has been let go."""
    unsaved: NDArray[np.bool_]

    def __init__(self, time_slice: int) -> None:
        self.slice, self.size = time_slice, 0
        for name, kind in _COLUMNS.items():
            setattr(self, name, np.zeros(0, kind))
        self.documents = DocumentColumns.of([])
        self._cells: dict[int, Cells] = {}

    def add(self, numbers: Numbers, new: NewDocuments, unsaved: bool = True) -> None:
        rows = slice(self.size, self.size + len(numbers))
        if rows.stop > len(self.keys):
            self._copy(self, slice(self.size), room=rows.stop + self.size // 4)
        self.numbers[rows], self.keys[rows], self.hours[rows] = numbers, new.keys, new.hours
        self.held[rows], self.unsaved[rows] = True, unsaved
        self.in_campaign[rows] = new.cells[:, 0] & IN_A_CAMPAIGN
        self.replace(rows, new.fingerprints, new.documents)
        for watch in self._cells.keys() - new.watches:
            self._cells[watch][rows] = self._not_covered(rows)
        for watch, cells in zip(new.watches, new.cells.T, strict=False):
            if watch not in self._cells:
                self._cells = self._cells | {watch: self._not_covered(slice(None))}
            self._cells[watch][rows] = cells
        self.size = rows.stop

    def replace(
        self, rows: Places, fingerprints: NDArray[np.uint64], documents: DocumentColumns
    ) -> None:
        self.fingerprints[rows], self.documents.table[rows] = fingerprints, documents.table
        self.id_hashes[rows] = np.fromiter(map(hash, documents.ids), np.int64, len(documents))

    def compacted(self) -> "SliceTable":
        """A new table of the rows that are held, oldest first."""
        rows, table = np.flatnonzero(self.held), SliceTable(self.slice)
        table._copy(self, rows[self.numbers[rows].argsort(kind="stable")], room=len(rows))
        table.size = len(rows)
        return table

    def cells_of(self, watch: int) -> Cells:
        return self._cells[watch] if watch in self._cells else self._not_covered(slice(None))

    def sampled(self, rows: Numbers) -> list[SampledDocument]:
        head, tail = self._around_the_document(rows)
        return from_columns(SampledDocument, *head, self.documents[rows], *tail)

    def stored(self, rows: Numbers) -> list[Any]:
        """A `StoredRow` for each."""
        (head, tail), table = self._around_the_document(rows), self.documents.table[rows]
        short = list(zip(*head, *table.T[:3].tolist(), *tail, strict=False))
        if np.equal(table[:, 3:], np.array(None)).all():
            return short
        pairs = zip(short, table[:, 3:].tolist(), strict=True)
        return [row if more == _NOTHING_MORE else (*row, *more) for row, more in pairs]

    def _around_the_document(self, rows: Numbers) -> tuple[list[Any], list[Any]]:
        by_watch = self._cells
        cells = [own[rows] for own in by_watch.values()] or [self._not_covered(rows)]
        packed = cells[0].tolist()
        if len(cells) > 1:
            joined = np.column_stack(cells).astype("<u2").view(f"V{2 * len(cells)}")[:, 0]
            packed = [int.from_bytes(each, "little") for each in joined.tolist()]
        keys, fingerprints = self.keys[rows].tolist(), self.fingerprints[rows].tolist()
        return (
            [self.numbers[rows].tolist(), repeat(self.slice), keys, fingerprints],
            [repeat(tuple(by_watch)), packed, self.hours[rows].tolist()],
        )

    def _not_covered(self, rows: Places) -> Cells:
        # A stored row tells of its campaign only by its first cell.
        return (NOT_COVERED + IN_A_CAMPAIGN * self.in_campaign[rows]).astype(np.uint16)

    def _copy(self, source: "SliceTable", rows: Places, room: int) -> None:
        def copied(column: NDArray[Any]) -> NDArray[Any]:
            kept = column[rows]
            new = np.zeros((room, *column.shape[1:]), column.dtype)
            new[: len(kept)] = kept
            return new

        for name in _COLUMNS:
            setattr(self, name, copied(getattr(source, name)))
        self.documents = DocumentColumns(copied(source.documents.table))
        self._cells = {watch: copied(cells) for watch, cells in source._cells.items()}
