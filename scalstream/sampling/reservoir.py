"""A uniform sample of the window: from each slice, the arrivals with the smallest keys."""

import heapq
import struct
from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from scalstream.sampling.window import SLICES, Slice

_CELL_BITS = 16


class Held(NamedTuple):
    """An arrival in the reservoir. There may be a million, so it is kept small."""

    number: int
    slice: int
    key: float
    fingerprint: int
    id: str
    text: str
    fields: dict[str, Any] | None
    watches: tuple[int, ...]
    cells: int
    """Where each of `watches` put it on arrival: its rank, score and alert decision. Packed."""

    def cell_for(self, watch: int) -> int | None:
        if watch not in self.watches:
            return None
        return (self.cells >> _CELL_BITS * self.watches.index(watch)) % (1 << _CELL_BITS)


def packed(cells: Sequence[int]) -> int:
    """
    >>> Held(1, 1, 0.5, 1, "", "", None, watches=(7, 9), cells=packed((3001, 12))).cell_for(9)
    12
    """
    if len(cells) == 1:
        return cells[0]
    return int.from_bytes(struct.pack(f"<{len(cells)}H", *cells), "little")


class Reservoir:
    def __init__(self, size: int) -> None:
        self.slice_capacity = size // SLICES
        self._heaps: dict[int, list[tuple[float, int, Held]]] = defaultdict(list)
        self._copies: dict[int, Held | dict[int, Held]] = {}
        """By fingerprint. Most texts come once, and are spared a dict."""

    def __len__(self) -> int:
        return sum(map(len, self._heaps.values()))

    def add(self, document: Held, piece: Slice) -> Held | None:
        """Take a document whose key is under the slice's cut-off. Return the one that makes way."""
        copies = self._copies.setdefault(document.fingerprint, document)
        if isinstance(copies, dict):
            copies[document.number] = document
        elif copies is not document:
            self._copies[document.fingerprint] = {copies.number: copies, document.number: document}
        heap, entry = self._heaps[piece.number], (-document.key, document.number, document)
        if len(heap) < self.slice_capacity:
            heapq.heappush(heap, entry)
            return None
        evicted = heapq.heappushpop(heap, entry)[-1]
        piece.cutoff = evicted.key
        self._forget(evicted)
        return evicted

    def drop(self, piece: Slice) -> list[Held]:
        # Oldest first, which is their order in memory and in the state file.
        entries = sorted(self._heaps.pop(piece.number, []), key=itemgetter(1))
        dropped = [entry[-1] for entry in entries]
        for document in dropped:
            self._forget(document)
        return dropped

    def copies_of(self, fingerprint: int) -> list[Held]:
        copies = self._copies.get(fingerprint, {})
        return list(copies.values()) if isinstance(copies, dict) else [copies]

    def uniform_sample(self, slices: Iterable[Slice]) -> list[Held]:
        """The documents under the smallest cut-off of these slices."""
        cutoffs = {piece.number: piece.cutoff for piece in slices}
        cutoff = min(cutoffs.values(), default=1.0)
        return [e[-1] for number in cutoffs for e in self._heaps[number] if -e[0] < cutoff]

    def _forget(self, document: Held) -> None:
        copies = self._copies.pop(document.fingerprint)
        if isinstance(copies, dict) and len(copies) > 1:
            del copies[document.number]
            self._copies[document.fingerprint] = copies
