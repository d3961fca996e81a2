"""Each hour's counts by segment. They name the values of fields, so `keep_text` ends them."""

import sqlite3
import zlib
from collections.abc import Iterable, Mapping

from pydantic import TypeAdapter

from scalstream.engine.screening.segments import OTHER
from scalstream.engine.state.period_log import HourSegments
from scalstream.engine.stream.tallies import MOST_SEGMENTS

MOST_SEGMENT_BYTES = 500_000_000
"""For all watches together. Beyond it the oldest go early."""
_MOST_VALUES = 50
"""Of a field in an hour."""
_SHAPE = TypeAdapter(HourSegments)


def add_segments(db: sqlite3.Connection, log: Mapping[tuple[int, int], list[HourSegments]]) -> None:
    for (hour, watch), more in log.items():
        query = "SELECT hour, body FROM period_segments WHERE watch = ? AND hour <= ?"
        row = db.execute(f"{query} ORDER BY hour DESC LIMIT 1", (watch, hour)).fetchone()
        total = unpacked_segments(row[1]) if row else HourSegments({}, {})
        if row and row[0] < hour:  # the commonest keep their names, however many odd ones come
            named = {
                key: {value: dict[int, int]() for value in _commonest(counts)[:MOST_SEGMENTS]}
                for key, counts in total.counts.items()
                if key in more[0].counts
            }
            total = HourSegments(named, {})
        add_up(total, more, _MOST_VALUES)
        body = zlib.compress(_SHAPE.dump_json(total), 1)
        query = "INSERT INTO period_segments VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET body = ?3"
        db.execute(query, (hour, watch, body))


def add_up(total: HourSegments, more: Iterable[HourSegments], most_values: float) -> None:
    for counts, weights in more:
        for key, values in counts.items():
            named = total.counts.setdefault(key, {})
            for value in _commonest(values):
                fits = value in named or len(named) < most_values or key in weights
                bands = named.setdefault(value if fits else OTHER, {})
                for band, count in values[value].items():
                    bands[band] = bands.get(band, 0) + count
        for key, sums in weights.items():
            own = total.weights.setdefault(key, {})
            own |= {value: own.get(value, 0) + weight for value, weight in sums.items()}


def prune_segments(db: sqlite3.Connection, before: float) -> int:
    """Returns the number of rows that went."""
    overflow = db.execute(
        "SELECT max(hour) + 1 FROM (SELECT hour, sum(length(body)) OVER (ORDER BY hour DESC)"
        " AS size FROM period_segments) WHERE size > ?",
        [MOST_SEGMENT_BYTES],
    ).fetchone()[0]
    query = "DELETE FROM period_segments WHERE hour < ?"
    return db.execute(query, [max(before, overflow or 0)]).rowcount


def stored_segments(
    db: sqlite3.Connection, watch: int, start: float, end: float
) -> tuple[tuple[int, bytes], ...]:
    """Hours, each with what `unpacked_segments` takes."""
    query = "SELECT hour, body FROM period_segments WHERE watch = ? AND hour >= ? AND hour < ?"
    return tuple(db.execute(f"{query} ORDER BY hour", (watch, start, end)))


def unpacked_segments(body: bytes) -> HourSegments:
    return _SHAPE.validate_json(zlib.decompress(body))


def _commonest(counts: Mapping[str, Mapping[int, int]]) -> list[str]:
    return sorted(filter(counts.get, counts), key=lambda value: -sum(counts[value].values()))
