"""A digest's counts, by the hour in which its arrivals came."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from scalstream.engine.screening.arrivals import Arrival
from scalstream.engine.screening.digest import Digest
from scalstream.engine.state.period_log import CountedHour, PeriodLog
from scalstream.sampling.clock_hours import hour_of, hours_of
from scalstream.sampling.reservoir import NOT_COVERED


def arrival_hours(digest: Digest, arrivals: Sequence[Arrival]) -> list[int]:
    if (first := hour_of(digest.earliest)) == hour_of(digest.latest):
        return [first] * len(arrivals)
    # A sender's clock may be ahead.
    times = np.clip([arrival.time for arrival in arrivals], digest.earliest, digest.latest)
    hours: list[int] = hours_of(times).tolist()
    return hours


def count_by_hour(log: PeriodLog, digest: Digest, watches: Sequence[int]) -> None:
    for watch in watches:
        for hour, cells in _cells_by_hour(digest, watch).items():
            log.counts[CountedHour(hour, watch, digest.ranker)].update(cells)


def _cells_by_hour(digest: Digest, watch: int) -> Mapping[int, Mapping[int, int]]:
    """A digest gives the times of its picks and of the reservoir's sample, and counts the rest.

    Those are shared out as the sample is. There are any only on a stream that overflows the
    reservoir, and there a batch seldom spans two hours.
    """
    own = digest.watches[watch]
    if (first := hour_of(digest.earliest)) == hour_of(digest.latest):
        return {first: own.cells}
    place = list(digest.watches).index(watch)
    picked = {p.key: (p.arrival, p.cell) for p in (*own.alerts, *own.drawn, *own.copies)}
    kept = {
        c.key: (c.arrival, c.cells[place])
        for c in digest.candidates
        if c.key not in picked and not c.cells[place] & NOT_COVERED
    }
    timed = picked | kept
    hours = arrival_hours(digest, [arrival for arrival, _ in timed.values()])

    by_hour: dict[int, Counter[int]] = defaultdict(Counter)
    rest = Counter(own.cells)
    likely = []
    for hour, (_, cell) in zip(hours, timed.values(), strict=True):
        if rest[cell] > 0:
            rest[cell] -= 1
            by_hour[hour][cell] += 1
        else:  # the reservoir's cell does not say which campaign it is in
            likely.append(hour)
    if digest.cutoff < 1:
        likely = hours[len(picked) :]
    untimed = np.fromiter(rest.elements(), np.int64)
    choices = np.sort(likely or hours_of(np.linspace(digest.earliest, digest.latest, len(untimed))))
    # Steps of the golden ratio spread each cell's arrivals evenly.
    places = (np.arange(len(untimed)) * 0.6180339887 % 1 * len(choices)).astype(np.intp)
    for hour, cell in zip(choices[places].tolist(), untimed.tolist(), strict=True):
        by_hour[hour][cell] += 1
    return by_hour
