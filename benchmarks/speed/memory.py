"""Memory and the state file: on a long stream, and with a large reservoir and many watches."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.speed.measure import Figure, memory_of
from benchmarks.speed.rig import Rig, on_files
from benchmarks.speed.starting import restart
from benchmarks.speed.stored_engine import RESERVOIR, WINDOW, FedEngine, stored_engine

_LARGE_RESERVOIR = 750_000
_NEXT_TO_NO_LABELS = 1e-9


def flat(size: float) -> Iterator[Figure]:
    """Labels stop after half a window, since each is kept for good."""
    window, reservoir = int(WINDOW * size), int(RESERVOIR * size)
    with TemporaryDirectory() as folder:
        with stored_engine(window, reservoir, folder=Path(folder)) as run:
            run.feed(window // 2)
            labels = run.labels
        with stored_engine(window, reservoir, share=_NEXT_TO_NO_LABELS, folder=Path(folder)) as run:
            run.feed(window - run.documents)
            early, early_labels = _bytes_held(run), labels + run.labels
            run.feed(9 * window)
            late, late_labels = _bytes_held(run), labels + run.labels
    for what, first, last in zip(("Memory", "The state file"), early, late, strict=True):
        yield Figure(
            f"{what} after {10 * window:,} documents, beside {window:,}",
            f"{last / 1e6:.0f} MB, against {first / 1e6:.0f} MB",
            last / first,
            at_most=1.1,
        )
    yield Figure("Labels by then", f"{late_labels:,}, against {early_labels:,}")


def _bytes_held(run: FedEngine) -> tuple[int, int]:
    return psutil.Process(os.getpid()).memory_info().rss, _state_bytes(run.stored.store.path)


def _state_bytes(path: Path) -> int:
    return sum(each.stat().st_size for each in path.parent.glob(f"{path.name}*"))


def large(size: float) -> Iterator[Figure]:
    documents = int(_LARGE_RESERVOIR * size)
    what = f"Most memory with {documents:,} documents and 24 watches"
    with on_files(documents, documents, watches=24, share=0.001) as rig:
        with _peak(rig) as filling:
            for _ in range(11):  # the first slice has expired by the end
                rig.send(documents // 10)
                rig.catch_up()
        held = rig.snapshot.engine.reservoir_documents
        state = f"{held:,} held; the state file has {_state_bytes(rig.state) / 1e6:.0f} MB"
        yield Figure(what, state, max(filling), at_most=2, unit=" GB")
        with _peak(rig) as auditing:
            rig.start_audit()
            rig.review_until(lambda now: now.engine.watches[0].audits_completed)
        yield Figure(
            "The same during an audit of them all", "", max(auditing), at_most=2, unit=" GB"
        )
        with _peak(rig) as restarting:
            took = restart(rig, "A restart of that daemon")
            rig.catch_up()
        yield Figure("The same in a restart", "", max(restarting), at_most=2, unit=" GB")
        yield took


@contextmanager
def _peak(rig: Rig) -> Iterator[list[float]]:
    """The daemon's and its worker's gigabytes, twenty times a second."""
    readings, done = [], threading.Event()

    def read() -> None:
        while not done.wait(0.05):
            with suppress(psutil.NoSuchProcess):  # in a restart
                readings.append(memory_of(rig.daemon.process.pid) / 1e9)

    threading.Thread(target=read).start()
    try:
        yield readings
    finally:
        done.set()
