"""A uniform sample of the window: from each slice, the arrivals with the smallest keys."""

import heapq
import struct
from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from scalstream.sampling.window import SLICES, Slice
from scalstream.text.document import Document

_CELL_BITS = 16
NOT_COVERED = 1 << 14
"""In place of a cell, where a watch's `only` left the arrival out."""
_NOTHING_MORE = None, None, None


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
    """An arrival in the reservoir. There may be a million, so it is kept small."""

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

    @classmethod
    def from_row(cls, row: StoredRow, seen: dict[object, Any]) -> "SampledDocument":
        """`seen` lets documents share one copy of the values that most have in common."""
        number, its_slice, key, fingerprint, name, text, fields, watches, cells, *more = row
        its_slice, watches = (
            seen.setdefault(its_slice, its_slice),
            seen.setdefault(watches, watches),
        )
        hour = seen.setdefault(more[0], more[0]) if more else 0
        document = Document._make((name, text, fields, *(more[1:] or _NOTHING_MORE)))
        return cls._make((number, its_slice, key, fingerprint, document, watches, cells, hour))

    def row(self) -> StoredRow:
        row, more = self[:4] + self.document[:3] + self[5:], self.document[3:]
        return row if more == _NOTHING_MORE else row + more

    @property
    def first_cell(self) -> int:
        """History has one too, which says only whether it was in a campaign."""
        return self.cells % (1 << _CELL_BITS)

    def cell_for(self, watch: int) -> int | None:
        if watch not in self.watches:
            return None
        cell = (self.cells >> _CELL_BITS * self.watches.index(watch)) % (1 << _CELL_BITS)
        return None if cell & NOT_COVERED else cell


def packed(cells: Sequence[int]) -> int:
    """
    >>> SampledDocument(1, 1, 0.5, 1, None, (7, 9), cells=packed((3001, 12))).cell_for(9)
    12
    """
    if len(cells) == 1:
        return cells[0]
    return int.from_bytes(struct.pack(f"<{len(cells)}H", *cells), "little")


class Reservoir:
    """Owns which documents each slice keeps, and so the slices' cut-offs."""

    def __init__(self, size: int) -> None:
        self.slice_capacity = size // SLICES
        self._heaps: dict[int, list[tuple[float, int, int]]] = defaultdict(list)
        """By slice: the negated key, number and fingerprint of each document."""
        self._copies: dict[int, SampledDocument | dict[int, SampledDocument]] = {}
        """By fingerprint. Most texts come once, and are spared a dict."""

    def __len__(self) -> int:
        return sum(map(len, self._heaps.values()))

    def add(self, document: SampledDocument, time_slice: Slice) -> SampledDocument | None:
        """Its key must be under the slice's cut-off. Returns the document that it pushes out."""
        self.replace(document)
        heap = self._heaps[time_slice.number]
        entry = -document.key, document.number, document.fingerprint
        if len(heap) < self.slice_capacity:
            heapq.heappush(heap, entry)
            return None
        evicted = self._forget(*heapq.heappushpop(heap, entry)[1:])
        time_slice.cutoff = evicted.key
        return evicted

    def replace(self, document: SampledDocument) -> None:
        """It takes the place of the one with its number and fingerprint."""
        copies = self._copies.get(document.fingerprint, document)
        if isinstance(copies, dict):
            copies[document.number] = document
        elif copies.number == document.number:
            self._copies[document.fingerprint] = document
        else:
            self._copies[document.fingerprint] = {copies.number: copies, document.number: document}

    def drop(self, time_slice: Slice) -> list[SampledDocument]:
        # Oldest first, which is their order in memory and in the state file.
        entries = sorted(self._heaps.pop(time_slice.number, []), key=itemgetter(1))
        return [self._forget(number, fingerprint) for _, number, fingerprint in entries]

    def copies_of(self, fingerprint: int) -> list[SampledDocument]:
        copies = self._copies.get(fingerprint, {})
        return list(copies.values()) if isinstance(copies, dict) else [copies]

    def uniform_sample(self, slices: Iterable[Slice]) -> list[SampledDocument]:
        """The documents under the smallest cut-off of these slices."""
        cutoffs = {time_slice.number: time_slice.cutoff for time_slice in slices}
        cutoff = min(cutoffs.values(), default=1.0)
        return [self._find(*e[1:]) for n in cutoffs for e in self._heaps[n] if -e[0] < cutoff]

    def _find(self, number: int, fingerprint: int) -> SampledDocument:
        copies = self._copies[fingerprint]
        return copies[number] if isinstance(copies, dict) else copies

    def _forget(self, number: int, fingerprint: int) -> SampledDocument:
        copies = self._copies[fingerprint]
        if not isinstance(copies, dict) or len(copies) == 1:
            del self._copies[fingerprint]
        return copies.pop(number) if isinstance(copies, dict) else copies
