"""The whole engine's cost for a document, with ten times as much of one thing."""

from collections.abc import Iterator

from benchmarks.speed import workload
from benchmarks.speed.measure import Figure, Stopwatch
from benchmarks.speed.stored_engine import stored_engine

_WINDOW = 100_000
_TURNS = 4


def scaling(size: float) -> Iterator[Figure]:
    """A larger reservoir should cost nothing more, if it keeps the same share of the stream."""
    window = int(_WINDOW * size)
    usual = {"window": window, "reservoir": window // 5}
    changes = (
        ("watches", {"watches": 10}, 10),
        ("reservoir and window", {"window": 10 * window, "reservoir": 2 * window}, 1),
        ("labels", {"share": 10 * workload.LABEL_SHARE}, 10),
        ("document length", {"length": 10}, 10),
    )
    with stored_engine(**usual) as base:
        base.feed(window)
        for what, change, needed in changes:
            with stored_engine(**usual | change) as grown:
                grown.feed((usual | change)["window"])
                base.stopwatch, grown.stopwatch = Stopwatch(), Stopwatch()
                for run in [base, grown] * _TURNS:
                    run.feed(window // _TURNS)
            before, after = (1e6 * run.stopwatch.seconds / window for run in (base, grown))
            costs = f"{after:.0f} µs a document, against {before:.0f}"
            yield Figure(f"Ten times the {what}", costs, after / before, at_most=needed)
