"""What a screener tells the coordinator of one transaction, as Kafka records."""

import base64
import os
import struct
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from scalstream.engine.screening.alerts import AlertHeader
from scalstream.engine.screening.arrivals import Arrival
from scalstream.engine.screening.digest import Candidate, Candidates, Digest, Pick, WatchDigest
from scalstream.engine.screening.segments import SegmentCounts
from scalstream.engine.split.exchange import ScreenedBatch, SentAlerts
from scalstream.sampling.clock_hours import hour_of
from scalstream.store.rows import Partition, RowChanges
from scalstream.text.document import Document
from scalstream.text.near_copies import Campaign
from scalstream.transport.kafka.split.envelope import Envelope, UnreadableError, chunks_of
from scalstream.transport.ports import Received

# A record's key: the report's name, this chunk's place, and the number of chunks.
_KEY = struct.Struct(">8sII")
_SEGMENT_COUNTS = TypeAdapter(SegmentCounts)


class Span(NamedTuple):
    """The offsets of one partition that a report accounts for."""

    start: int
    end: int
    time: float | None = None
    """Of the last record."""
    skipped: bool = False
    """Kafka has deleted them unread."""


@dataclass(frozen=True)
class Report:
    """All that one transaction of a screener tells the coordinator."""

    era: str
    spans: dict[Partition, Span] = field(default_factory=dict)
    screened: list[ScreenedBatch] = field(default_factory=list)
    unusable: list[Received] = field(default_factory=list)
    preview: list[str] = field(default_factory=list)
    """Texts that wait for a first model."""
    rewound: dict[Partition, int] = field(default_factory=dict)
    """Where to go on, in partitions whose log has lost records that were read."""
    rows: RowChanges = field(default_factory=RowChanges)


def records_of(report: Report, envelope: Envelope) -> list[tuple[bytes, bytes]]:
    """Keys and values."""
    name, chunks = os.urandom(8), chunks_of(envelope.seal(_encode(report)))
    return [(_KEY.pack(name, at, len(chunks)), chunk) for at, chunk in enumerate(chunks)]


class Assembler:
    """Puts reports together again. Several screeners' chunks may lie among each other."""

    def __init__(self, envelope: Envelope) -> None:
        self._envelope = envelope
        self._begun: dict[bytes, tuple[int, list[bytes]]] = {}

    @property
    def oldest_offset(self) -> int | None:
        """Of the reports that are not yet whole."""
        return min((offset for offset, _ in self._begun.values()), default=None)

    def add(self, record: Received) -> Report | None:
        """Raises UnreadableError. A report whose beginning was not seen is passed over."""
        if len(record.key or b"") != _KEY.size or not record.value:
            raise UnreadableError("it is not a digest")
        name, place, total = _KEY.unpack(record.key or b"")
        if not place:
            self._begun[name] = record.offset, []
        if name not in self._begun:
            return None
        self._begun[name][1].append(record.value)
        if place + 1 < total:
            return None
        return _decode(self._envelope.open(b"".join(self._begun.pop(name)[1])))


def _encode(report: Report) -> bytes:
    unusable = [
        record._replace(value=_text_of(record.value), key=_text_of(record.key))
        for record in report.unusable
    ]
    screened = list(map(_encode_screened, report.screened))
    spans, rewound = list(report.spans.items()), list(report.rewound.items())
    return to_json([report.era, spans, screened, unusable, report.preview, rewound, report.rows])


def _decode(encoded: bytes) -> Report:
    era, spans, screened, unusable, preview, rewound, rows = from_json(encoded, cache_strings=False)
    return Report(
        era,
        {tuple(partition): Span(*span) for partition, span in spans},
        [_decode_screened(*each) for each in screened],
        [
            record._replace(value=_bytes_of(record.value), key=_bytes_of(record.key))
            for record in map(Received._make, unusable)
        ],
        preview,
        {tuple(partition): offset for partition, offset in rewound},
        RowChanges(tuple(map(tuple, rows[0])), tuple(map(tuple, rows[1])), rows[2]),
    )


def _text_of(data: bytes | None) -> Any:
    return None if data is None else base64.b64encode(data).decode()


def _bytes_of(text: Any) -> bytes | None:
    return None if text is None else base64.b64decode(text)


def _encode_screened(screened: ScreenedBatch) -> list[Any]:
    """An arrival goes once, however many watches pick it."""
    digest, arrivals, places = screened.digest, list[Arrival](), dict[object, int]()
    left_out = cache(lambda hour: Arrival(Document("", ""), float(hour), 0))

    def with_only_its_hour(pick: Pick) -> Pick:
        return pick._replace(arrival=left_out(hour_of(pick.arrival.time)))

    def place_of(arrival: Arrival) -> int:
        place = places.setdefault((arrival[1:], arrival.document.text), len(arrivals))
        if place == len(arrivals):
            arrivals.append(arrival)
        return place

    def rows(entries: Iterable[Pick | Candidate]) -> list[tuple[Any, ...]]:
        return [(place_of(entry[0]), *entry[1:]) for entry in entries]

    watches = []
    for number, own in digest.watches.items():
        sent, bins = screened.sent[number], np.flatnonzero(own.histogram)
        # The coordinator has a known text. If it has lost it since, only a drawn copy matters.
        copies = [p if p.key < p.chance else with_only_its_hour(p) for p in own.copies]
        watches.append(
            [
                (sent.header, sent.capped, sent.total),
                (list(own.cells), list(own.cells.values())),
                (len(own.histogram), bins.tolist(), own.histogram[bins].tolist()),
                (own.by_rank.tolist(), own.floor, own.intercept, list(own.alerting.items())),
                (own.segments, own.weights),
                list(map(rows, (sent.described, own.alerts, own.drawn, copies))),
            ]
        )
    totals = (
        digest.documents,
        digest.earliest,
        digest.latest,
        digest.cutoff,
        digest.ranker,
        digest.campaigns,
    )
    return [(screened.time, screened.history), totals, rows(digest.candidates), watches, arrivals]


def _decode_screened(
    head: list[Any], totals: list[Any], kept: list[Any], watches: list[Any], given: list[Any]
) -> ScreenedBatch:
    arrivals = [Arrival(Document(*document), *place) for document, *place in given]
    digests, sent = {}, {}
    for (header, capped, total), cells, counted, figures, (segments, weights), picks in watches:
        by_rank, floor, intercept, alerting = figures
        described, alerts, drawn, copies = (
            [Pick(arrivals[place], *rest) for place, *rest in rows] for rows in picks
        )
        histogram, header = np.zeros(counted[0], np.intp), AlertHeader(*header)
        histogram[counted[1]] = counted[2]
        sent[header.number] = SentAlerts(header, capped, total, described)
        digests[header.number] = WatchDigest(
            cells=dict(zip(*cells, strict=True)),
            histogram=histogram,
            by_rank=np.array(by_rank, np.float64),
            floor=floor,
            intercept=intercept,
            alerts=alerts,
            drawn=drawn,
            copies=copies,
            alerting={name: (count, best) for name, (count, best) in alerting},
            segments=_SEGMENT_COUNTS.validate_python(segments),
            weights=weights,
        )
    candidates = Candidates.of([Candidate(arrivals[at], *rest) for at, *rest in kept], len(digests))
    documents, earliest, latest, cutoff, ranker, found = totals
    campaigns = list(map(Campaign._make, found))
    digest = Digest(documents, earliest, latest, cutoff, candidates, digests, ranker, campaigns)
    return ScreenedBatch(digest, head[0], head[1], sent)
