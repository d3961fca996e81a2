"""The whole engine, and `replay` as a whole process, beside a river loop."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed import workload
from benchmarks.speed.measure import Figure, Stopwatch, compared, cpu_of_command
from benchmarks.speed.river_loop import RiverLoop
from benchmarks.speed.stored_engine import RESERVOIR, WINDOW, stored_engine
from scripts.daemon_process import COMMAND

_TURNS = 4
_REPLAYED, _REPLAY_WINDOW = 430_000, 200_000


def engine(size: float) -> Iterator[Figure]:
    """A turn is one slice of the window, so that it holds its share of all periodic work."""
    window, topic = int(WINDOW * size), workload.watches()[0].name
    river = RiverLoop(workload.LABEL_SHARE, lambda d: topic in workload.topics(d["id"]))
    theirs = Stopwatch()
    with stored_engine(window, int(RESERVOIR * size)) as ours:
        ours.feed(window)
        ours.stopwatch, alerts, labels = Stopwatch(), ours.alerts, ours.labels
        for numbers in workload.chunks(range(window, window + _TURNS * window // 10), window // 10):
            ours.feed(len(numbers))
            records = workload.records(numbers)
            with theirs:
                river.feed(records)
    count = river.documents
    yield compared("The whole engine", count, ours.stopwatch.seconds, theirs.seconds, 10)
    alerted, labelled = (ours.alerts - alerts) / count, (ours.labels - labels) / count
    yield Figure("Its load", f"{alerted:.1%} alerted, {labelled:.2%} labelled")


def replay(size: float) -> Iterator[Figure]:
    """Ours runs before and after the peer."""
    documents, watch, share = int(_REPLAYED * size), workload.watches()[0], workload.LABEL_SHARE
    with TemporaryDirectory() as folder:
        corpus, topics, out = (Path(folder, name) for name in ("corpus.jsonl", "topics", "out"))
        topics.write_text(json.dumps([{"topic": watch.name, "query": watch.query}]))
        command = [*COMMAND, "replay", corpus, "--topics", topics, "--out", out]
        command += ["--label-share", str(share), "--window", str(int(_REPLAY_WINDOW * size))]
        workload.write_labelled(corpus, 5000)
        cpu_of_command(command)  # fills numba's cache
        workload.write_labelled(corpus, documents)
        peer = [sys.executable, "-m", "benchmarks.speed.river_loop", corpus, watch.name, str(share)]
        before, theirs, after = map(cpu_of_command, (command, peer, command))
    yield compared("`replay` as a process", documents, (before + after) / 2, theirs, 4)
