"""The benchmarks by name. Each takes the share of its full size at which to run."""

from benchmarks.speed.audit import audit
from benchmarks.speed.daemon import daemon
from benchmarks.speed.encoding import encoding
from benchmarks.speed.engine import engine, replay
from benchmarks.speed.inbox import inbox
from benchmarks.speed.instructions import instructions
from benchmarks.speed.memory import flat, large
from benchmarks.speed.near_copies import near_copies
from benchmarks.speed.scaling import scaling
from benchmarks.speed.screening import screening
from benchmarks.speed.solver import solver
from benchmarks.speed.starting import starting

_ALL = (
    *(screening, encoding, near_copies, engine, replay, daemon, audit),
    *(solver, instructions, flat, large, scaling, starting, inbox),
)
BENCHMARKS = {benchmark.__name__: benchmark for benchmark in _ALL}


def report(name: str, size: float) -> bool:
    """Print its figures as they come. True if any has missed its goal."""
    missed = False
    for figure in BENCHMARKS[name](size):
        print(figure, flush=True)
        missed |= figure.missed
    return missed
