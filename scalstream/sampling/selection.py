"""Some of the sampled documents, by their places. Making one copies no document."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from scalstream.sampling.sampled import Cells, Numbers, SampledDocument, SliceTable
from scalstream.text.columns import Places
from scalstream.text.document import Document, DocumentColumns

_MADE_AT_ONCE = 5000


class Selection(Sequence[SampledDocument]):
    """It stays readable, from any thread, after its documents have left the reservoir."""

    def __init__(self, tables: Sequence[SliceTable], starts: Numbers, places: Numbers) -> None:
        """`places` count through all of the tables' rows, and each table has one of `starts`."""
        self._tables, self._starts, self._places = tables, starts, places

    @classmethod
    def where(
        cls, tables: Iterable[SliceTable], wanted: Callable[[SliceTable], NDArray[np.bool_]]
    ) -> "Selection":
        """Table by table."""
        rows = {table: own for table in tables if len(own := wanted(table).nonzero()[0])}
        starts = np.cumsum([0, *(table.size for table in rows)])
        found = [own + at for own, at in zip(rows.values(), starts, strict=False)]
        return cls(list(rows), starts, np.concat([np.zeros(0, np.int64), *found]))

    @property
    def tables(self) -> Sequence[SliceTable]:
        """It keeps these in memory whole."""
        return self._tables

    @cached_property
    def numbers(self) -> Numbers:
        return self._column(attrgetter("numbers"), np.int64)

    @cached_property
    def keys(self) -> NDArray[np.float64]:
        return self._column(attrgetter("keys"), np.float64)

    @cached_property
    def fingerprints(self) -> NDArray[np.uint64]:
        return self._column(attrgetter("fingerprints"), np.uint64)

    def cells_of(self, watch: int) -> Cells:
        """`NOT_COVERED` is set where the watch has none."""
        return self._column(lambda table: table.cells_of(watch), np.uint16)

    def oldest_first(self) -> "Selection":
        return self[self.numbers.argsort(kind="stable")]

    def by_key(self) -> "Selection":
        return self[self.keys.argsort()]

    def documents(self) -> DocumentColumns:
        found = np.empty((len(self), len(Document._fields)), object)
        for table, at, rows in self.by_table():
            found[at] = table.documents.table[rows]
        return DocumentColumns(found)

    def by_table(self) -> Iterator[tuple[SliceTable, Numbers, Numbers]]:
        """Each table that has some of them, with their positions here and their rows there."""
        owners = np.searchsorted(self._starts, self._places, "right") - 1
        for owner in np.bincount(owners).nonzero()[0].tolist():
            at = np.flatnonzero(owners == owner)
            yield self._tables[owner], at, self._places[at] - self._starts[owner]

    def __len__(self) -> int:
        return len(self._places)

    def __iter__(self) -> Iterator[SampledDocument]:
        for first in range(0, len(self), _MADE_AT_ONCE):
            made: dict[int, SampledDocument] = {}
            for table, at, rows in self[first : first + _MADE_AT_ONCE].by_table():
                made.update(zip(at.tolist(), table.sampled(rows), strict=True))
            yield from map(made.__getitem__, range(len(made)))

    @overload
    def __getitem__(self, index: int) -> SampledDocument: ...

    @overload
    def __getitem__(self, index: Places) -> "Selection": ...

    def __getitem__(self, index: int | Places) -> "SampledDocument | Selection":
        if isinstance(index, int | np.integer):
            return next(iter(self[[int(index)]]))
        return Selection(self._tables, self._starts, self._places[index])

    def _column(self, of: Callable[[SliceTable], NDArray[Any]], kind: type) -> NDArray[Any]:
        sizes = zip(self._tables, np.diff(self._starts).tolist(), strict=True)
        whole = np.concat([np.zeros(0, kind), *(of(table)[:size] for table, size in sizes)])
        return whole[self._places]
