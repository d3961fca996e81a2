"""How long the daemon takes to screen its first document, and what the light commands cost."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from tempfile import TemporaryDirectory
from unittest.mock import patch

from benchmarks.speed.measure import Figure, cpu_of, cpu_of_command
from benchmarks.speed.rig import Rig, on_files
from benchmarks.speed.stored_engine import RESERVOIR
from scripts.daemon_process import COMMAND

_HEAVY = {"fastapi", "kafka", "numba", "numpy", "river", "scipy"}


def starting(size: float) -> Iterator[Figure]:
    documents = int(RESERVOIR * size)
    with on_files(documents, documents) as rig:
        with TemporaryDirectory() as empty, patch.dict(os.environ, NUMBA_CACHE_DIR=empty):
            yield restart(rig, "The first start after installing, which compiles")
        yield restart(rig, "A start with next to no state")
        rig.send(documents - rig.sent)
        rig.catch_up()
        yield restart(rig, f"A restart with {documents:,} documents")
        rig.daemon.stop()
        for arguments in (["--help"], ["status", "--config", str(rig.daemon.config)]):
            seconds = min(cpu_of_command([*COMMAND, *arguments]) for _ in range(3))
            heavy = len(_HEAVY & _imported_by(arguments))
            what = f"`{arguments[0]}`: heavy libraries imported"
            yield Figure(what, f"{seconds:.2f} CPU s", heavy, at_most=0, unit="")


def restart(rig: Rig, what: str) -> Figure:
    """Until the state file says that one more document was screened, which it does each second."""
    rig.daemon.stop()
    rig.send(1)
    began = time.monotonic()
    rig.daemon.start()
    rig.review_until(lambda now: now.engine.documents_seen == rig.sent)
    cpu, wall = cpu_of(rig.daemon.process.pid), time.monotonic() - began
    return Figure(what, f"{cpu:.1f} CPU s, and {wall:.1f} s by the clock")


def _imported_by(arguments: list[str]) -> set[str]:
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}
