"""Run the commands that serve the review page, as a user would."""

import csv
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager

COMMAND = [sys.executable, "-m", "scalstream.cli"]
# Without a display no browser is opened.
ENVIRONMENT = {k: v for k, v in os.environ.items() if k not in ("DISPLAY", "WAYLAND_DISPLAY")}


def scalstream(folder, *arguments):
    return subprocess.run(
        [*COMMAND, *arguments],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )


class Served:
    def __init__(self, process, links):
        self.process, self.said, self.links = process, "", []
        while len(self.links) < links:
            line = process.stdout.readline()
            assert line, f"it ended without a link: {self.said}"
            self.said += line
            self.links += re.findall(r"http://\S+", line)

    def read_until(self, words):
        line = ""
        while words not in line:
            line = self.process.stdout.readline()
            assert line, f"it ended without saying {words!r}: {self.said}"
            self.said += line

    def finish(self):
        """Wait for the command to end well, and return all that it said."""
        self.said += self.process.stdout.read()
        assert self.process.wait(timeout=60) == 0, self.said
        return self.said

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        return self.finish()


@contextmanager
def serving(folder, *arguments, links=1):
    with subprocess.Popen(
        [*COMMAND, *arguments],
        cwd=folder,
        env=ENVIRONMENT | {"TMPDIR": str(folder)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        # A shell starts background jobs with Ctrl-C ignored, which a child would inherit.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield Served(process, links)
        finally:
            process.kill()


def write_table(path, rows):
    with path.open("w", newline="", encoding="utf-8") as opened:
        csv.writer(opened).writerows(rows)
    return path


def read_table(path):
    with path.open(newline="", encoding="utf-8-sig") as opened:
        return list(csv.DictReader(opened))
