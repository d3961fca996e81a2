"""A uniform sample of the window: from each slice, the arrivals with the smallest keys."""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from scalstream.sampling.sampled import NewDocuments, Numbers, SampledDocument, SliceTable
from scalstream.sampling.selection import Selection
from scalstream.sampling.tables import SampleTables, has_numbers
from scalstream.sampling.window import SLICES, Slice


class Reservoir:
    """Owns which documents each slice keeps, and so the slices' cut-offs.

    A document is in it while its slice is live and its key is under that slice's cut-off.
    Pinned ones stay in their tables after that.
    """

    def __init__(
        self,
        size: int,
        tables: SampleTables,
        slices: Mapping[int, Slice],
        pinned: Sequence[Numbers] = (),
    ) -> None:
        """`slices` are the window's, as they change. Each array of `pinned` numbers is sorted."""
        self.slice_capacity = size // SLICES
        self._tables, self._slices, self._pinned = tables, slices, pinned
        self._sizes: dict[int, int] = {}
        for time_slice in slices.values():  # the reservoir may have been larger before
            time_slice.cutoff = self._cutoff_with(time_slice, np.zeros(0))
        self.release(list(tables.by_slice))

    def __len__(self) -> int:
        return sum(self._sizes.values())

    def make_room(
        self, time_slice: Slice, keys: NDArray[np.float64], cutoff: float
    ) -> NDArray[np.bool_]:
        """Which of these arrivals to `add`. They are all of a batch's that lie under `cutoff`."""
        before, time_slice.cutoff = time_slice.cutoff, min(time_slice.cutoff, cutoff)
        keys_under = keys[keys < time_slice.cutoff]
        if self._sizes.get(time_slice.number, 0) + len(keys_under) > self.slice_capacity:
            time_slice.cutoff = self._cutoff_with(time_slice, keys_under)
        if time_slice.cutoff < before:
            self.release([time_slice.number])
        return keys < time_slice.cutoff

    def add(self, time_slice: Slice, numbers: Numbers, new: NewDocuments) -> None:
        self._tables.add(time_slice.number, numbers, new)
        self._sizes[time_slice.number] = self._sizes.get(time_slice.number, 0) + len(numbers)

    def pin(self, pinned: Sequence[Numbers]) -> None:
        """In place of those that were pinned before."""
        self._pinned = pinned
        tables = self._tables.by_slice.items()
        self.release([n for n, table in tables if (table.held & ~self._holds(table)).any()])

    def release(self, slices: Collection[int]) -> None:
        """Let go of these slices' documents that are neither in the reservoir nor pinned."""
        for table in filter(None, map(self._tables.by_slice.get, slices)):
            wanted = self._holds(table)
            self._sizes[table.slice] = int(np.count_nonzero(wanted))
            if not self._sizes[table.slice]:
                del self._sizes[table.slice]
            for numbers in self._pinned:
                wanted |= has_numbers(table, numbers)
            self._tables.keep_only(table, wanted)

    def where(self, wanted: Callable[[SliceTable], NDArray[np.bool_] | bool]) -> Selection:
        """Slice by slice."""
        tables = (table for n, table in self._tables.by_slice.items() if n in self._slices)
        return Selection.where(tables, lambda table: self._holds(table) & wanted(table))

    def everything(self) -> Selection:
        return self.where(lambda _: True).oldest_first()

    def uniform_sample(self) -> Selection:
        """The documents under the smallest cut-off of any slice."""
        cutoff = min((each.cutoff for each in self._slices.values()), default=1.0)
        return self.where(lambda table: table.keys < cutoff)

    def copies_of(self, fingerprint: int) -> list[SampledDocument]:
        """Oldest first."""
        return self._matching(lambda table: table.fingerprints == np.uint64(fingerprint))

    def named(self, document_id: str) -> SampledDocument | None:
        """The newest."""
        alike = self._matching(lambda table: table.id_hashes == hash(document_id))
        return next((each for each in reversed(alike) if each.document.id == document_id), None)

    def _matching(
        self, matches: Callable[[SliceTable], NDArray[np.bool_]]
    ) -> list[SampledDocument]:
        """`where` for a few documents, which spares a look at every key."""
        found = []
        for table in self._tables.by_slice.values():
            if len(rows := matches(table).nonzero()[0]) and table.slice in self._slices:
                inside = table.held[rows] & (table.keys[rows] < self._slices[table.slice].cutoff)
                found += table.sampled(rows[inside])
        return sorted(found, key=lambda sampled: sampled.number)

    def _holds(self, table: SliceTable) -> NDArray[np.bool_]:
        time_slice = self._slices.get(table.slice)
        return table.held & (table.keys < (time_slice.cutoff if time_slice else 0))

    def _cutoff_with(self, time_slice: Slice, keys: NDArray[np.float64]) -> float:
        if table := self._tables.by_slice.get(time_slice.number):
            keys = np.append(table.keys[self._holds(table)], keys)
        if len(keys) <= self.slice_capacity:
            return time_slice.cutoff
        return float(np.partition(keys, self.slice_capacity)[self.slice_capacity])
