"""The daemon as a fork of a process that has its imports done, which starts ten times sooner.

It is still a process of its own, with a worker of its own, and knows only what is on the disk.
"""

import multiprocessing
import os
import signal
import sys
import time
from pathlib import Path

from scripts.daemon_process import DaemonProcess

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["scripts.warm_imports"])


def _run(config: Path, log: Path) -> None:
    from scalstream.cli import main
    from scalstream.daemon.threads import worker

    with log.open("ab") as file:
        os.dup2(file.fileno(), sys.stderr.fileno())
    # Before any thread or lock exists. A worker that dies is replaced in the usual way.
    forked, start = [worker.start_process("fork")], worker.start_process
    worker.start_process = lambda: forked.pop() if forked else start()
    sys.argv = ["scalstream", "run", "--config", str(config)]
    main()


class _Fork:
    """As much of `subprocess.Popen` as `DaemonProcess` uses."""

    def __init__(self, config: Path, log: Path) -> None:
        self._process = _FORKS.Process(target=_run, args=(config, log))
        self._process.start()

    def poll(self) -> int | None:
        return self._process.exitcode

    def send_signal(self, number: int) -> None:
        if self.poll() is None:
            os.kill(self._process.pid, number)

    def wait(self, seconds: float) -> int | None:
        self._process.join(seconds)
        return self.poll()


class ForkedDaemon(DaemonProcess):
    """Its log holds only its latest life."""

    poll_seconds = 0.02
    from_scratch = False
    """Makes the next start an ordinary one."""

    def spawn(self) -> None:
        self.log.write_bytes(b"")
        if self.from_scratch:
            super().spawn()
        else:
            self.process = _Fork(self.config, self.log)

    def start(self) -> None:
        self.log.write_bytes(b"")
        super().start()

    def stop(self, number: int = signal.SIGTERM) -> int:
        self.url = ""  # so that no request goes to a port that is no longer its own
        return super().stop(number)

    def freeze(self) -> None:
        """It is not our child, so its stop cannot be awaited."""
        self.process.send_signal(signal.SIGSTOP)
        time.sleep(0.003)
