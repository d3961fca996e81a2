"""The one process that runs the engine's slow jobs, and the thread that feeds it."""

import logging
import multiprocessing
import os
import pickle
import signal
import threading
import time
from collections import Counter
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from queue import SimpleQueue
from typing import Any

from threadpoolctl import threadpool_limits

from scalstream.daemon.logs import summarise
from scalstream.daemon.memory import FreeMemory
from scalstream.daemon.threads.events import Finished, WorkQueue
from scalstream.daemon.threads.pumps import STUCK_SECONDS, ServiceThread
from scalstream.engine.state.jobs import DocumentsNeeded, Job, JobFailed

log = logging.getLogger(__name__)

MOST_DEATHS_ON_ONE_JOB = 3
MOST_JOB_SECONDS = 3600
"""A refit of hundreds of watches is one job."""


class Worker(ServiceThread):
    """Runs jobs in order. If the process dies, another takes up the same job.

    A job that raises, hangs or keeps killing the process has `JobFailed` as its result.
    """

    patience = MOST_JOB_SECONDS + STUCK_SECONDS

    def __init__(self, work_queue: WorkQueue) -> None:
        super().__init__("worker", work_queue)
        self.restarts = 0
        self.process: BaseProcess | None = None
        self._jobs: SimpleQueue[tuple[Job, bytes] | None] = SimpleQueue()
        self._deaths = Counter[type]()
        """By kind of job, since one last ended. `DocumentsNeeded` is no end."""

    def submit(self, job: Job) -> None:
        # Pickled here, on the engine's thread, before the engine can change what the job refers to.
        self._jobs.put((job, pickle.dumps(job, pickle.HIGHEST_PROTOCOL)))

    def stop(self) -> None:
        """Drop the running job: the engine asks for it again after a restart."""
        super().stop()
        self._jobs.put(None)
        if self.process:
            self.process.kill()

    def work(self) -> None:
        self._spawn()
        try:
            while (queued := self._jobs.get()) and not self.stopping.is_set():
                job, result = queued[0], self._run(*queued)
                self.busy_since = None
                if self.stopping.is_set():
                    break
                if not isinstance(result, DocumentsNeeded):
                    del self._deaths[type(job)]
                if isinstance(result, JobFailed):
                    details = {"job": type(job).__name__, "problem": result.problem}
                    log.error("a job failed", extra=details)
                self.work_queue.put(Finished(job, result))
        finally:
            self._reap()

    def _run(self, job: Job, pickled: bytes) -> Any:
        while self._deaths[type(job)] < MOST_DEATHS_ON_ONE_JOB and not self.stopping.is_set():
            self.busy_since = time.monotonic()
            try:
                self._pipe.send_bytes(pickled)
                if not self._pipe.poll(MOST_JOB_SECONDS):
                    self._replace_process()
                    return JobFailed(f"it took over {MOST_JOB_SECONDS:,} seconds")
                return self._pipe.recv()
            except (EOFError, OSError):
                self._deaths[type(job)] += 1
                self._replace_process()
        return JobFailed(
            f"the worker process died {MOST_DEATHS_ON_ONE_JOB} times on it;"
            " if memory is short, lower reservoir_size or audit.documents"
        )

    def _replace_process(self) -> None:
        if not self.stopping.is_set():
            log.error("the worker process died", extra={"exit_code": self._reap()})
            self.restarts += 1
            self._spawn()

    def _spawn(self) -> None:
        self.process, self._pipe = start_process()
        log.info("started the worker process", extra={"pid": self.process.pid})

    def _reap(self) -> int | None:
        self._pipe.close()
        assert self.process
        self.process.kill()
        self.process.join()
        return self.process.exitcode


def start_process(method: str = "spawn") -> tuple[BaseProcess, Connection]:
    """A daemon must not fork it: kafka-python's threads and the state file's lock must stay."""
    context: Any = multiprocessing.get_context(method)
    pipe, far_end = context.Pipe()
    with far_end:
        process = context.Process(target=_serve, args=(far_end,), name="scalstream-worker")
        process.start()
    return process, pipe


def _serve(pipe: Connection) -> None:
    # A terminal signals the whole group. The daemon decides when this process ends.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # For libraries that load during a job; `threadpool_limits` reaches only those already loaded.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    threadpool_limits(1)
    os.nice(5)  # where cores are few, alerts come first
    cache, memory = dict[str, Any](), FreeMemory()
    try:
        while True:
            pipe.send(_outcome(pipe.recv_bytes(), cache))
            memory.release_if_due()
    except (EOFError, ConnectionError):
        pass


def _outcome(pickled: bytes, cache: dict[str, Any]) -> Any:
    try:
        return pickle.loads(pickled).run(cache)
    except Exception as error:
        cache.clear()  # the job may have left it half changed
        return JobFailed(summarise(error))


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
