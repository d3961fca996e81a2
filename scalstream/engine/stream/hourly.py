"""A digest's counts, by the hour in which its arrivals came."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scalstream.engine.screening.arrivals import Arrival
from scalstream.engine.screening.digest import Digest, WatchDigest
from scalstream.engine.screening.segments import Breakdown, Grouping
from scalstream.engine.state.period_log import CountedHour, HourSegments, PeriodLog
from scalstream.estimation.cells import band_of
from scalstream.sampling.clock_hours import hour_of, hours_of
from scalstream.sampling.sampled import NOT_COVERED
from scalstream.text.document import Document


class _Timed(NamedTuple):
    """An arrival, with its document if the digest holds that."""

    hour: int
    cell: int
    document: Document | None


def arrival_hours(digest: Digest, arrivals: Sequence[Arrival]) -> list[int]:
    if (first := hour_of(digest.earliest)) == hour_of(digest.latest):
        return [first] * len(arrivals)
    hours: list[int] = hours_within(digest, np.array([each.time for each in arrivals])).tolist()
    return hours


def hours_within(digest: Digest, times: NDArray[np.float64]) -> NDArray[np.int64]:
    return hours_of(times.clip(digest.earliest, digest.latest))  # a sender's clock may be ahead


def count_by_hour(log: PeriodLog, digest: Digest, watch: int, breakdown: Breakdown) -> None:
    if not (own := digest.watches[watch]).cells:
        return
    if (hour := hour_of(digest.earliest)) == hour_of(digest.latest):
        log.counts[CountedHour(hour, watch, digest.ranker)].update(own.cells)
        if own.segments:
            log.segments[hour, watch].append(HourSegments(own.segments, own.weights))
        return
    arrivals = _timed(digest, watch)
    for hour, cell, _ in arrivals:
        log.counts[CountedHour(hour, watch, digest.ranker)][cell] += 1
    for hour, segments in _segments_by_hour(own, arrivals, breakdown).items():
        log.segments[hour, watch].append(segments)


def _timed(digest: Digest, watch: int) -> list[_Timed]:
    """A digest gives the times of its picks and of the reservoir's sample, and counts the rest.

    Those are shared out as the sample is. There are any only on a stream that overflows the
    reservoir, and there a batch seldom spans two hours.
    """
    own, place = digest.watches[watch], list(digest.watches).index(watch)
    picked = {p.key: (p.arrival, p.cell) for p in (*own.alerts, *own.drawn, *own.copies)}
    kept = {
        key: (arrival, picked[key][1] if key in picked else cells[place])
        for arrival, key, _, cells in digest.candidates
        if not cells[place] & NOT_COVERED
    }
    known = picked | kept
    hours = arrival_hours(digest, [arrival for arrival, _ in known.values()])
    rest, timed, likely = Counter(own.cells), [], []
    for hour, (key, (arrival, cell)) in zip(hours, known.items(), strict=True):
        # The reservoir's cell does not say which campaign it is in, and then is not found.
        if not rest[cell] or (digest.cutoff < 1 and key in kept):
            likely.append(hour)
        if rest[cell]:
            rest[cell] -= 1
            timed.append(_Timed(hour, cell, arrival.document))
    untimed = list(rest.elements())
    choices = np.sort(likely or hours_of(np.linspace(digest.earliest, digest.latest, len(untimed))))
    # Steps of the golden ratio spread each cell's arrivals evenly.
    places = (np.arange(len(untimed)) * 0.6180339887 % 1 * len(choices)).astype(np.intp)
    guesses = zip(choices[places].tolist(), untimed, strict=True)
    return timed + [_Timed(hour, cell, None) for hour, cell in guesses]


def _segments_by_hour(
    own: WatchDigest, arrivals: list[_Timed], breakdown: Breakdown
) -> dict[int, HourSegments]:
    groupings = {grouping.key: grouping for grouping in breakdown.groupings}
    by_hour: dict[int, HourSegments] = defaultdict(lambda: HourSegments({}, {}))
    for key, counts in own.segments.items():
        for (hour, value, band), count in Counter(
            _valued(arrivals, counts, groupings.get(key))
        ).items():
            by_hour[hour].counts.setdefault(key, {}).setdefault(value, {})[band] = count
            if total := own.weights.get(key, {}).get(value):  # those of one segment are alike
                sums = by_hour[hour].weights.setdefault(key, {})
                sums[value] = sums.get(value, 0) + total * count / sum(counts[value].values())
    return by_hour


def _valued(
    arrivals: list[_Timed], counts: Mapping[str, Mapping[int, int]], grouping: Grouping | None
) -> Iterator[tuple[int, str, int]]:
    """Each arrival's hour, segment and band. They add up to the counts, whatever is guessed."""
    rest: dict[int, Counter[str]] = defaultdict(Counter)
    for name, bands in counts.items():
        for band, count in bands.items():
            rest[band][name] = count
    unknown = []
    for hour, cell, document in arrivals:
        band, value = band_of(cell), grouping.value_of(document) if grouping and document else None
        if value and rest[band][value]:
            rest[band][value] -= 1
            yield hour, value, band
        else:
            unknown.append((hour, band))
    left = {band: values.elements() for band, values in rest.items()}
    for hour, band in unknown:
        yield hour, next(left[band]), band
