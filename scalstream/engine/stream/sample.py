"""The window and its reservoir, with the documents that running audits still need."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from scalstream.engine.screening.digest import Digest
from scalstream.engine.state.context import Context
from scalstream.engine.stream.hourly import hours_within
from scalstream.sampling.reservoir import Reservoir
from scalstream.sampling.sampled import NewDocuments, Numbers, SampledDocument
from scalstream.sampling.selection import Selection
from scalstream.sampling.window import SLICES, Slice, Window
from scalstream.text.document import Document, DocumentColumns

_SPARE_DEVIATIONS = 8


@dataclass(slots=True)
class _Position:
    """How far the stream has come."""

    documents_seen: int = 0


class WindowSample:
    """Owns the count of documents, the window's slices, and the documents sampled from them."""

    def __init__(self, context: Context, pinned: Sequence[Numbers]) -> None:
        """`pinned` documents stay after they have left the reservoir."""
        self._context, self._position = context, context.records.part("totals", _Position)[0]
        self._slices = context.records.table("slice", Slice)
        self.window = Window(context.settings.window, list(self._slices.values()))
        self._tables, size = context.records.documents, context.settings.reservoir_size
        cutoffs = {number: each.cutoff for number, each in self.window.slices.items()}
        self.reservoir = Reservoir(size, self._tables, self.window.slices, pinned)
        for number, each in self.window.slices.items():
            if each.cutoff != cutoffs[number]:
                self._slices.save(number, each)

    @property
    def documents_seen(self) -> int:
        return self._position.documents_seen

    def named(self, document_id: str) -> SampledDocument | None:
        return self.reservoir.named(document_id)

    def held(self) -> Selection:
        """The reservoir's documents, and those that only a running audit needs."""
        return self._tables.held()

    def numbered(self, numbers: Numbers) -> Selection:
        """Those of these sorted numbers that are held."""
        return self._tables.numbered(numbers)

    def keeps_expired_rows(self, selection: Selection) -> bool:
        """Whether it alone holds an expired slice's table as that was before."""
        expired = (table for table in selection.tables if table.slice not in self.window.slices)
        return any(self._tables.by_slice.get(table.slice) is not table for table in expired)

    def texts_named(self, ids: Collection[str]) -> set[int]:
        """The fingerprints of the held documents that have one of these ids."""
        hashes, tables = np.fromiter(map(hash, ids), np.int64), self._tables.by_slice.values()
        alike = Selection.where(tables, lambda table: table.held & np.isin(table.id_hashes, hashes))
        return {each.fingerprint for each in alike if each.document.id in ids}

    def newest(self, count: int) -> Selection:
        """Newest first, less the later members of campaigns, which would crowd the rest out."""
        return self.reservoir.where(lambda table: ~table.in_campaign).oldest_first()[::-1][:count]

    def weight_of(self, sampled: SampledDocument) -> float:
        """The arrivals that it stands for."""
        return 1 / self.window.slices[sampled.slice].cutoff

    def period_of(self, digest: Digest) -> int:
        return self.window.period_at(digest.latest, self.documents_seen + digest.documents - 1)

    def cutoff_for(self, period: int) -> float:
        """The reservoir wants the arrivals of this period whose key is under it."""
        window, capacity = self.window, self.reservoir.slice_capacity
        if window.has_expired(period):
            return 0.0
        if time_slice := window.slice_for(period):
            return time_slice.cutoff
        # The first slice takes all that it can, for the cold start.
        if not isinstance(window.span, int) or not window.slices:
            return 1.0
        # A slice of known size can leave out what would only be pushed out again.
        return min((capacity + _SPARE_DEVIATIONS * math.sqrt(capacity)) * SLICES / window.span, 1.0)

    def add(self, digest: Digest) -> Slice | None:
        """Count a batch in its slice, which is returned. None if that has left the window."""
        period = self.period_of(digest)
        self._position.documents_seen += digest.documents
        if self.window.has_expired(period) or not digest.cutoff:
            return None
        if (time_slice := self.window.slice_for(period)) is None:
            time_slice = Slice(self._context.number(), digest.earliest, digest.latest, 0)
            self.window.slices[time_slice.number] = time_slice
        time_slice.earliest = min(time_slice.earliest, digest.earliest)
        time_slice.latest = max(time_slice.latest, digest.latest)
        time_slice.documents += digest.documents
        time_slice.last_position = self.documents_seen - 1
        self._slices.save(time_slice.number, time_slice)
        fitting = self.reservoir.make_room(time_slice, digest.candidates.keys, digest.cutoff)
        if kept := digest.candidates if fitting.all() else digest.candidates[fitting]:
            hours, documents = hours_within(digest, kept.arrivals.times), kept.arrivals.documents
            watches = tuple(digest.watches)
            new = NewDocuments(kept.keys, kept.fingerprints, hours, documents, watches, kept.cells)
            self.reservoir.add(time_slice, self._context.numbers(len(kept)), new)
        return time_slice

    def expire(self, watermark: float | None) -> set[int]:
        """Returns the numbers of the slices that have left the window."""
        expired = [time_slice.number for time_slice in self.window.expire(watermark)]
        for number in expired:
            self._slices.remove(number)
        self.reservoir.release(expired)
        return set(expired)

    def erase(self, blanks: Mapping[int, tuple[int, Document]]) -> int:
        """Replace the texts of these fingerprints, and return how many documents had one."""
        held = self.held()
        if found := held[np.isin(held.fingerprints, np.fromiter(blanks, np.uint64))]:
            texts, documents = zip(
                *map(blanks.__getitem__, found.fingerprints.tolist()), strict=True
            )
            self._tables.replace(found, np.array(texts, np.uint64), DocumentColumns.of(documents))
        return len(found)

    def set_embeddings(self, embeddings: Mapping[int, str]) -> list[SampledDocument]:
        """By number. Returns those of the documents that are still held, as they were."""
        found = self.numbered(np.array(sorted(embeddings), np.int64))
        before = list(found)
        documents = [each.document._replace(embedding=embeddings[each.number]) for each in before]
        self._tables.replace(found, found.fingerprints, DocumentColumns.of(documents))
        return before

    def turn_back(self, now: float) -> None:
        for number, each in self.window.slices.items():
            each.earliest, each.latest = min(each.earliest, now), min(each.latest, now)
            self._slices.save(number, each)
