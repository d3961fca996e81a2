"""All sampled documents that are in memory, and which of them the stored state must learn of."""

from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scalstream.sampling.sampled import NewDocuments, Numbers, SliceTable, StoredRow
from scalstream.sampling.selection import Selection
from scalstream.text.document import DocumentColumns

_LOADED_AT_ONCE = 2000
_MOST_LET_GO = 0.2
"""The share of a table's rows at which it is made anew without them."""


class SampleTables:
    """A table for each slice that has documents in the reservoir, or in a running audit."""

    def __init__(self, keep_state: bool) -> None:
        self.by_slice: dict[int, SliceTable] = {}
        self.deletions: deque[int] = deque()
        """The numbers of stored documents that have been let go."""
        self._keep_state, self._newest_stored = keep_state, -1
        self._changed: set[int] = set()
        self._loading: dict[tuple[Any, ...], list[StoredRow]] = defaultdict(list)

    def load(self, row: StoredRow) -> None:
        """In any order. `finish_loading` must follow."""
        alike = self._loading[row[1], row[7], len(row)]
        alike.append(row)
        if len(alike) == _LOADED_AT_ONCE:
            self._add_stored(alike)

    def finish_loading(self) -> None:
        for rows in filter(None, self._loading.values()):
            self._add_stored(rows)
        self._loading.clear()
        self.by_slice = {n: self.by_slice.pop(n).compacted() for n in sorted(self.by_slice)}

    def held(self) -> Selection:
        return Selection.where(self.by_slice.values(), lambda table: table.held)

    def numbered(self, numbers: Numbers) -> Selection:
        """Those of them that are held."""
        tables = self.by_slice.values()
        return Selection.where(tables, lambda table: table.held & has_numbers(table, numbers))

    def add(self, time_slice: int, numbers: Numbers, new: NewDocuments) -> None:
        self._table(time_slice).add(numbers, new)
        if self._keep_state:
            self._changed.add(time_slice)

    def replace(
        self, which: Selection, fingerprints: NDArray[np.uint64], documents: DocumentColumns
    ) -> None:
        for table, at, rows in which.by_table():
            table.replace(rows, fingerprints[at], documents[at])
            table.unsaved[rows] = True
            self._changed.add(table.slice)

    def keep_only(self, table: SliceTable, wanted: NDArray[np.bool_]) -> None:
        if self._keep_state:
            numbers = table.numbers[table.held & ~wanted]
            self.deletions += numbers[numbers <= self._newest_stored].tolist()
        table.held &= wanted
        if not (held := np.count_nonzero(table.held)):
            del self.by_slice[table.slice]
        elif held < (1 - _MOST_LET_GO) * table.size:
            self.by_slice[table.slice] = table.compacted()

    def unsaved(self) -> Iterator[StoredRow]:
        """Each is given once, as it stands now."""
        changed, self._changed = self._changed, set()
        for table in map(self.by_slice.__getitem__, sorted(changed & self.by_slice.keys())):
            rows = np.flatnonzero(table.unsaved & table.held)
            table.unsaved[rows] = False
            self._newest_stored = int(table.numbers[rows].max(initial=self._newest_stored))
            yield from table.stored(rows)

    def _table(self, time_slice: int) -> SliceTable:
        if time_slice not in self.by_slice:
            self.by_slice[time_slice] = SliceTable(time_slice)
        return self.by_slice[time_slice]

    def _add_stored(self, rows: list[StoredRow]) -> None:
        numbers = np.array([row[0] for row in rows], np.int64)
        self._table(rows[0][1]).add(numbers, NewDocuments.of_stored(rows), unsaved=False)
        self._newest_stored = int(numbers.max(initial=self._newest_stored))
        rows.clear()


def has_numbers(table: SliceTable, numbers: Numbers) -> NDArray[np.bool_]:
    """For each row, whether its number is among these, which are sorted."""
    own, found = table.numbers[: table.size], np.zeros(len(table.numbers), bool)
    first, last = np.searchsorted(numbers, own[0]), np.searchsorted(numbers, own[-1], "right")
    rows = np.searchsorted(own, numbers[first:last])
    found[rows[own[rows] == numbers[first:last]]] = True
    return found
