"""The window and its reservoir, with the documents that running audits still need."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice

from scalstream.engine.context import Context
from scalstream.engine.journal import Archive
from scalstream.engine.screening import Digest
from scalstream.sampling.reservoir import Held, Reservoir, packed
from scalstream.sampling.window import SLICES, Slice, Window

_SPARE_DEVIATIONS = 8


class Holdings:
    def __init__(self, context: Context, archive: Archive, pinned: Iterable[int]) -> None:
        self._context = context
        self.window = Window(context.settings.window, list(archive.take("slice", Slice).values()))
        self.reservoir = Reservoir(context.settings.reservoir_size)
        self.by_number = {document.number: document for document in archive.documents}
        """Oldest first."""
        self._by_id: dict[str, Held] = {}
        self._pins = set(pinned)
        self._lingering: list[Held] = []
        """Out of the reservoir, and still pinned."""
        for document in archive.documents:
            if self._is_in_reservoir(document):
                self._admit(document, self.window.slices[document.slice])
            else:
                self._release(document)

    def __iter__(self) -> Iterator[Held]:
        return self._live(self.by_number.values())

    def named(self, document_id: str) -> Held | None:
        return self._by_id.get(document_id)

    def newest(self, count: int) -> list[Held]:
        return list(islice(self._live(reversed(self.by_number.values())), count))

    @property
    def opening_cutoff(self) -> float:
        """For a new slice. If its size is known, what would only be pushed out again is left out.

        The first slice takes all that it can, for the cold start.
        """
        span, capacity = self.window.span, self.reservoir.slice_capacity
        if not isinstance(span, int) or not self.window.slices:
            return 1.0
        return min((capacity + _SPARE_DEVIATIONS * math.sqrt(capacity)) * SLICES / span, 1.0)

    def add(self, digest: Digest, piece: Slice | None, cutoff: float = 1.0) -> Slice:
        """Count a batch in its slice, or in a new one. It lacks the keys from `cutoff` up."""
        context = self._context
        if piece is None:
            piece = Slice(context.number(), digest.earliest, digest.latest, 0)
            self.window.slices[piece.number] = piece
        if cutoff < piece.cutoff:
            self._cut(piece, cutoff)
        piece.earliest = min(piece.earliest, digest.earliest)
        piece.latest = max(piece.latest, digest.latest)
        piece.documents += digest.documents
        piece.last_position = context.totals.documents_seen - 1
        context.journal.save("slice", piece.number, piece)
        watches = tuple(digest.watches)
        for arrival, key, fingerprint, cells in digest.kept:
            if key < piece.cutoff:
                fields = dict(arrival.fields) if arrival.fields else None
                number = context.number()
                document = self.by_number[number] = Held._make((
                    number, piece.number, key, fingerprint, arrival.id, arrival.text, fields,
                    watches, packed(cells),
                ))  # fmt: skip
                context.journal.save("document", number, document)
                self._admit(document, piece)
        return piece

    def expire(self, watermark: float | None = None) -> list[Slice]:
        expired = self.window.expire(watermark)
        for piece in expired:
            self._context.journal.remove("slice", piece.number)
            for document in self.reservoir.drop(piece):
                self._release(document)
        return expired

    def pin(self, numbers: Iterable[int]) -> None:
        self._pins.update(numbers)

    def pin_only(self, numbers: Iterable[int]) -> None:
        self._pins, lingering, self._lingering = set(numbers), self._lingering, []
        for document in lingering:
            self._release(document)

    def _cut(self, piece: Slice, cutoff: float) -> None:
        piece.cutoff = cutoff
        for document in self.reservoir.drop(piece):
            if document.key < cutoff:
                self.reservoir.add(document, piece)
            else:
                self._release(document)

    def _is_in_reservoir(self, document: Held) -> bool:
        piece = self.window.slices.get(document.slice)
        return piece is not None and document.key < piece.cutoff

    def _live(self, documents: Iterable[Held]) -> Iterator[Held]:
        # Only an audit keeps documents that have left the reservoir.
        return filter(self._is_in_reservoir, documents) if self._lingering else iter(documents)

    def _admit(self, document: Held, piece: Slice) -> None:
        self._by_id[document.id] = document
        if evicted := self.reservoir.add(document, piece):
            self._context.journal.save("slice", piece.number, piece)
            self._release(evicted)

    def _release(self, document: Held) -> None:
        if self._by_id.get(document.id) is document:
            del self._by_id[document.id]
        if document.number in self._pins:
            self._lingering.append(document)
        else:
            del self.by_number[document.number]
            self._context.journal.discard(document.number)
