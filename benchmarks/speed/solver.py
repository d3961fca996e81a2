"""Whole jobs with our Newton solver, beside the same with scipy's L-BFGS in its place."""

from collections import deque
from collections.abc import Callable, Iterator
from unittest.mock import patch

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit

from benchmarks.speed import workload
from benchmarks.speed.measure import Figure, Stopwatch, compared
from scalstream.learning.solver import Floats
from scalstream.offline.simulation.batch import BatchOptions, run_batch
from scalstream.offline.simulation.replay import StreamReplay, replay_settings

_TURNS = 2


def solver(size: float) -> Iterator[Figure]:
    """The solver is worth its code while it gains a fifth on a job that it serves."""
    documents, watches = workload.corpus(), workload.watches()
    documents = documents[: int(len(documents) * size)]
    settings = replay_settings(watches, label_share=0.03, window=30_000)
    jobs: dict[str, tuple[Callable[[list], object], float | None]] = {
        "batch": (lambda some: list(run_batch(some, watches, BatchOptions())), 1.2),
        "replay": (lambda some: deque(StreamReplay(settings, 250, 0).run(some), 0), None),
    }
    for name, (job, goal) in jobs.items():
        job(documents[:2000])  # loads the compiled code
        ours, theirs = Stopwatch(), Stopwatch()
        for _ in range(_TURNS):
            with ours:
                job(documents)
            with patch("scalstream.learning.solver._minimise", _by_lbfgs), theirs:
                job(documents)
        what = f"`{name}`: our solver, beside scipy's L-BFGS"
        yield compared(what, _TURNS * len(documents), ours.seconds, theirs.seconds, goal)


def _by_lbfgs(rows: csr_array, dense: np.ndarray, targets: Floats, costs: Floats) -> Floats:
    """With the same objective and relative tolerance, on the same compacted columns of words."""
    transposed = rows.T

    def objective(point: Floats) -> tuple[float, Floats]:
        logits = rows @ point[:-1] + point[-1]
        errors = costs * (expit(logits) - targets)
        loss = costs @ (np.logaddexp(0, logits) - targets * logits) + point @ point / 2
        return loss, np.append(transposed @ errors, errors.sum()) + point

    start = np.zeros(rows.shape[1] + 1)
    return minimize(objective, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-3}).x
