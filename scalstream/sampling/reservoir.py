"""A uniform sample of the window: from each slice, the arrivals with the smallest keys."""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from scalstream.sampling.window import SLICES, Slice


@dataclass(slots=True, eq=False)
class Held:
    """An arrival in the reservoir."""

    number: int
    slice: int
    key: float
    fingerprint: int
    id: str
    text: str
    fields: dict[str, Any] | None
    watches: tuple[int, ...]
    cells: tuple[int, ...]
    """Where each of `watches` put it on arrival: its rank, score and alert decision."""

    def cell_for(self, watch: int) -> int | None:
        return self.cells[self.watches.index(watch)] if watch in self.watches else None


class Reservoir:
    def __init__(self, size: int) -> None:
        self._slice_capacity = size // SLICES
        self._heaps: dict[int, list[tuple[float, int, Held]]] = defaultdict(list)
        self._copies: dict[int, dict[int, Held]] = {}

    def __len__(self) -> int:
        return sum(map(len, self._heaps.values()))

    def add(self, document: Held, piece: Slice) -> Held | None:
        """Take a document whose key is under the slice's cut-off. Return the one that makes way."""
        heap = self._heaps[piece.number]
        heapq.heappush(heap, (-document.key, document.number, document))
        self._copies.setdefault(document.fingerprint, {})[document.number] = document
        if len(heap) <= self._slice_capacity:
            return None
        evicted = heapq.heappop(heap)[-1]
        piece.cutoff = evicted.key
        self._forget(evicted)
        return evicted

    def drop(self, piece: Slice) -> list[Held]:
        dropped = [entry[-1] for entry in self._heaps.pop(piece.number, [])]
        for document in dropped:
            self._forget(document)
        return dropped

    def copies_of(self, fingerprint: int) -> list[Held]:
        return list(self._copies.get(fingerprint, {}).values())

    def uniform_sample(self, slices: Iterable[Slice]) -> list[Held]:
        """The documents under the smallest cut-off of these slices."""
        cutoffs = {piece.number: piece.cutoff for piece in slices}
        cutoff = min(cutoffs.values(), default=1.0)
        return [e[-1] for number in cutoffs for e in self._heaps[number] if -e[0] < cutoff]

    def _forget(self, document: Held) -> None:
        copies = self._copies[document.fingerprint]
        del copies[document.number]
        if not copies:
            del self._copies[document.fingerprint]
