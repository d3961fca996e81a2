"""Memory and the state file: on a long stream, and with a large reservoir and many watches."""

import gc
import pickle
import statistics
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil

from benchmarks.speed.long_run import LongRun, config_for, long_run
from benchmarks.speed.measure import Figure, Stopwatch, memory_of
from benchmarks.speed.rig import Rig, on_files
from benchmarks.speed.starting import restart
from scalstream.cli.memory import collect_seldom
from scalstream.daemon.stored_engine import open_engine
from scalstream.store.backups import back_up

_LARGE_RESERVOIR = 750_000
_FEW_VERDICTS, _MANY_VERDICTS = 30_000, 300_000
_FLAT_WINDOW = 15_000
_TIMINGS = 9


class _Stage(NamedTuple):
    """A long run at one point, with files from which its refit and its restart can be timed."""

    verdicts: int
    memory: int
    now: float
    state: Path
    refit: Path


def flat(size: float) -> Iterator[Figure]:
    """`size` shortens the run. Under a fifth, its first point comes before memory is level."""
    collect_seldom()
    with TemporaryDirectory() as folder:
        with long_run(Path(folder, "state.db"), _FLAT_WINDOW) as run:
            many = int(_MANY_VERDICTS * size)
            early, late = _stage(run, min(_FEW_VERDICTS, many // 2)), _stage(run, many)
            watch = run.stored.engine.status(run.now).watches[0]
            done = {
                "documents": run.documents,
                "audits": watch.audits_completed,
                "campaigns that alerted": watch.events.get("campaign", 0),
                "alerts in the inbox": _alerts(run),
            }
        del run
        span = f"at {late.verdicts:,} verdicts, beside {early.verdicts:,}"
        memory = f"{late.memory / 1e6:.0f} MB, against {early.memory / 1e6:.0f} MB"
        yield Figure(f"Memory {span}", memory, late.memory / early.memory, at_most=1.1)
        yield _timed("A refit", _refit, early, late)
        yield _timed("A restart, without Python's own start", _restart, early, late)
        sizes = [stage.state.stat().st_size / 1e6 for stage in (late, early)]
        yield Figure("The state file", "{:.0f} MB, against {:.0f} MB".format(*sizes))
        counts = ", ".join(f"{count:,} {what}" for what, count in done.items())
        yield Figure("Of each in that run", counts, min(done.values()), at_least=1, unit="")


def _stage(run: LongRun, verdicts: int) -> _Stage:
    """Memory is the most over the last few thousand verdicts, since it rises with each audit."""
    memory = 0
    for step in range(verdicts - 10_000, verdicts + 1, 500):
        run.feed_until(step)
        memory = max(memory, psutil.Process().memory_info().rss)
    state = run.stored.store.path.with_name(f"{verdicts}.db")
    back_up(run.stored.store.path, state, replace=False)
    with state.with_suffix(".refit").open("wb") as file:
        pickle.dump(run.last_refit, file)
    return _Stage(run.verdicts, memory, run.now, state, state.with_suffix(".refit"))


def _alerts(run: LongRun) -> int:
    with run.stored.store.transaction() as db:
        return db.execute("SELECT count(*) FROM alerts").fetchone()[0]


def _timed(what: str, time: Callable[[_Stage], float], early: _Stage, late: _Stage) -> Figure:
    """In turns, so that the machine's other work falls on both alike."""
    pairs = [(time(late), time(early)) for _ in range(_TIMINGS)]
    seconds = "{:.2f} s, against {:.2f} s".format(*map(statistics.median, zip(*pairs, strict=True)))
    return Figure(what, seconds, statistics.median(a / b for a, b in pairs), at_most=1.1)


def _refit(stage: _Stage) -> float:
    job, stopwatch = pickle.loads(stage.refit.read_bytes()), Stopwatch()
    with stopwatch:
        job.run({})
    return stopwatch.seconds


def _restart(stage: _Stage) -> float:
    """Until it can screen: the file is checked and read, and the model and policy are made."""
    gc.collect()
    stopwatch = Stopwatch()
    with stopwatch, open_engine(config_for(stage.state, _FLAT_WINDOW)) as stored:
        stored.engine.screener_policy("", stage.now)
    return stopwatch.seconds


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
