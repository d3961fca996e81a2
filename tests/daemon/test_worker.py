import json
import logging
import os
import signal
from functools import partial
from types import SimpleNamespace

import pytest

from scalstream.daemon.logs import Formatter
from scalstream.daemon.threads.events import WorkQueue
from scalstream.daemon.threads.worker import Worker


def job(code):
    """Runs `code` with the cache as its globals. A spawned process cannot import a test module."""
    return SimpleNamespace(run=partial(eval, code))


@pytest.fixture
def worker():
    started = Worker(WorkQueue())
    started.start()
    yield started
    started.stop()
    started.join(30)


def test_jobs_share_a_cache_and_outlive_the_process(worker):
    for code in ("(kept := 41)", "kept + 1"):
        worker.submit(job(code))
    assert [worker.work_queue.get(timeout=120).result for _ in range(2)] == [41, 42]
    os.kill(worker.process.pid, signal.SIGKILL)
    worker.submit(job("'kept' in globals()"))
    assert (worker.work_queue.get(timeout=120).result, worker.restarts) == (False, 1)


def test_deaths_add_up_while_a_job_only_asks_for_its_data_again(worker, monkeypatch):
    monkeypatch.setattr("scalstream.daemon.threads.worker.MOST_DEATHS_ON_ONE_JOB", 2)
    lacking = "__import__('scalstream.engine.state.jobs').engine.state.jobs.DocumentsNeeded(0)"
    for _ in range(2):
        worker.submit(job(f"(loaded := {lacking})"))
        worker.submit(job(f"__import__('os')._exit(1) if 'loaded' in globals() else {lacking}"))
    *_, event = (worker.work_queue.get(timeout=120) for _ in range(4))
    assert "if memory is short" in event.result.problem
    worker.submit(job("6 * 7"))
    assert worker.work_queue.get(timeout=120).result == 42


def test_a_failing_job_is_reported_without_its_text(worker):
    worker.submit(job("int('private words')"))
    event = worker.work_queue.get(timeout=120)
    assert "ValueError at" in event.result.problem
    assert "private" not in event.result.problem


def test_a_name_cannot_forge_a_log_line():
    record = logging.makeLogRecord({"msg": "event", "levelname": "INFO", "watch": "a\nb\x1b"})
    assert json.loads(Formatter(as_json=True).format(record))["watch"] == "a\nb\x1b"
    assert Formatter(as_json=False).format(record).isprintable()
