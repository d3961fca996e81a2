"""The window and its reservoir, with the documents that running audits still need."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from scalstream.engine.screening.digest import Digest
from scalstream.engine.state.context import Context
from scalstream.engine.stream.hourly import arrival_hours
from scalstream.estimation.cells import IN_A_CAMPAIGN
from scalstream.sampling.reservoir import Reservoir, SampledDocument, packed
from scalstream.sampling.window import SLICES, Slice, Window
from scalstream.text.document import Document

_SPARE_DEVIATIONS = 8


@dataclass(slots=True)
class _Position:
    """How far the stream has come."""

    documents_seen: int = 0


class WindowSample:
    """Owns the count of documents, the window's slices, and the documents sampled from them."""

    def __init__(self, context: Context, pinned: Iterable[int]) -> None:
        """`pinned` documents stay after they have left the reservoir."""
        self._context, self._position = context, context.records.part("totals", _Position)[0]
        self._slices = context.records.table("slice", Slice)
        self.window = Window(context.settings.window, list(self._slices.values()))
        self.reservoir = Reservoir(context.settings.reservoir_size)
        self.by_number = context.records.documents
        self._by_id: dict[str, SampledDocument] = {}
        self._pins = set(pinned)
        self._only_pinned: list[SampledDocument] = []
        for sampled in list(self.by_number.values()):
            if self._is_in_reservoir(sampled):
                self._admit(sampled, self.window.slices[sampled.slice])
            else:
                self._release(sampled)

    def __iter__(self) -> Iterator[SampledDocument]:
        return self._in_reservoir(self.by_number.values())

    @property
    def documents_seen(self) -> int:
        return self._position.documents_seen

    def named(self, document_id: str) -> SampledDocument | None:
        return self._by_id.get(document_id)

    def newest(self, count: int) -> list[SampledDocument]:
        """Less the later members of campaigns, which would crowd the rest out."""
        documents = self._in_reservoir(reversed(self.by_number.values()))
        return list(islice((d for d in documents if not d.first_cell & IN_A_CAMPAIGN), count))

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
        period, new_number = self.period_of(digest), self._context.number
        self._position.documents_seen += digest.documents
        if self.window.has_expired(period) or not digest.cutoff:
            return None
        if (time_slice := self.window.slice_for(period)) is None:
            time_slice = Slice(new_number(), digest.earliest, digest.latest, 0)
            self.window.slices[time_slice.number] = time_slice
        if digest.cutoff < time_slice.cutoff:
            self._lower_cutoff(time_slice, digest.cutoff)
        time_slice.earliest = min(time_slice.earliest, digest.earliest)
        time_slice.latest = max(time_slice.latest, digest.latest)
        time_slice.documents += digest.documents
        time_slice.last_position = self.documents_seen - 1
        self._slices.save(time_slice.number, time_slice)
        watches = tuple(digest.watches)
        hours = arrival_hours(digest, [candidate.arrival for candidate in digest.candidates])
        for (arrival, key, fingerprint, cells), hour in zip(digest.candidates, hours, strict=True):
            if key < time_slice.cutoff:
                sampled = SampledDocument._make((
                    new_number(), time_slice.number, key, fingerprint, arrival.document, watches,
                    packed(cells), hour,
                ))  # fmt: skip
                self.by_number.save(sampled.number, sampled)
                self._admit(sampled, time_slice)
        return time_slice

    def expire(self, watermark: float | None) -> set[int]:
        """Returns the numbers of the slices that have left the window."""
        expired = self.window.expire(watermark)
        for time_slice in expired:
            self._slices.remove(time_slice.number)
            for sampled in self.reservoir.drop(time_slice):
                self._release(sampled)
        return {time_slice.number for time_slice in expired}

    def pin(self, numbers: Iterable[int]) -> None:
        self._pins.update(numbers)

    def pin_only(self, numbers: Iterable[int]) -> None:
        self._pins, unpinned, self._only_pinned = set(numbers), self._only_pinned, []
        for sampled in unpinned:
            self._release(sampled)

    def erase(self, blanks: Mapping[int, tuple[int, Document]]) -> int:
        """Replace the texts of these fingerprints, and return how many documents had one."""
        found = [each for each in self.by_number.values() if each.fingerprint in blanks]
        for sampled in found:
            fingerprint, document = blanks[sampled.fingerprint]
            blank = sampled._replace(fingerprint=fingerprint, document=document)
            self.by_number.save(blank.number, blank)
        return len(found)

    def set_embedding(self, number: int, embedding: str) -> None:
        old = self.by_number[number]
        new = old._replace(document=old.document._replace(embedding=embedding))
        self.by_number.save(number, new)
        if self._is_in_reservoir(old):
            self.reservoir.replace(new)
        if self._by_id.get(old.document.id) is old:
            self._by_id[old.document.id] = new

    def turn_back(self, now: float) -> None:
        for number, each in self.window.slices.items():
            each.earliest, each.latest = min(each.earliest, now), min(each.latest, now)
            self._slices.save(number, each)

    def _lower_cutoff(self, time_slice: Slice, cutoff: float) -> None:
        time_slice.cutoff = cutoff
        for sampled in self.reservoir.drop(time_slice):
            if sampled.key < cutoff:
                self.reservoir.add(sampled, time_slice)
            else:
                self._release(sampled)

    def _is_in_reservoir(self, sampled: SampledDocument) -> bool:
        time_slice = self.window.slices.get(sampled.slice)
        return time_slice is not None and sampled.key < time_slice.cutoff

    def _in_reservoir(self, documents: Iterable[SampledDocument]) -> Iterator[SampledDocument]:
        return filter(self._is_in_reservoir, documents) if self._only_pinned else iter(documents)

    def _admit(self, sampled: SampledDocument, time_slice: Slice) -> None:
        self._by_id[sampled.document.id] = sampled
        if evicted := self.reservoir.add(sampled, time_slice):
            self._slices.save(time_slice.number, time_slice)
            self._release(evicted)

    def _release(self, sampled: SampledDocument) -> None:
        if self._by_id.get(sampled.document.id) is sampled:
            del self._by_id[sampled.document.id]
        if sampled.number in self._pins:
            self._only_pinned.append(sampled)
        else:
            self.by_number.remove(sampled.number)
