"""The command line in this process, which spares each call the heavy imports."""

import signal
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager

import httpx
from typer.testing import CliRunner

from scalstream.cli import app
from scalstream.config.loading import load_config
from scalstream.daemon.embedded import Running
from scalstream.daemon.service import serve
from scalstream.daemon.threads.events import Signalled, WorkQueue
from tests.daemon.served import Served


def command(config, *arguments, exit_code=0):
    """What it prints. A refusal is raised."""
    result = CliRunner().invoke(
        app, [*map(str, arguments), "--config", str(config)], catch_exceptions=False
    )
    assert result.exit_code == exit_code, result.output
    return result.output


def run_to_the_end(config):
    serve(load_config(config), WorkQueue())


@contextmanager
def running(config):
    """The daemon on threads of this process, by a config file."""
    work_queue, started = WorkQueue(), Future()
    with ThreadPoolExecutor(1) as thread:
        ended = thread.submit(serve, load_config(config), work_queue, on_start=started.set_result)
        try:
            wait([started, ended], return_when=FIRST_COMPLETED)
            if started.done():
                view = started.result()
                url = view.snapshot().url
                with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                    yield Served(Running(url, view, ended), client, None)
        finally:
            work_queue.put(Signalled(signal.SIGTERM))
            ended.result()
