"""A real daemon with a source of documents and a reviewer: here on files."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from benchmarks.speed import workload
from benchmarks.speed.stored_engine import BATCH, FILES
from scalstream.store.reader import last_snapshot
from scalstream.store.rows import Snapshot
from scripts.daemon_process import DaemonProcess

_PATIENCE = 1800


class Rig:
    def __init__(self, daemon: DaemonProcess, source: IO[bytes]) -> None:
        self.daemon, self.state, self.sent = daemon, daemon.config.with_name("state.db"), 0
        self._source = source

    @property
    def snapshot(self) -> Snapshot:
        return last_snapshot(self.state)

    def send(self, documents: int) -> None:
        for numbers in workload.chunks(range(self.sent, self.sent + documents), BATCH):
            self._source.write(b"\n".join(workload.records(numbers)) + b"\n")
            self._source.flush()
        self.sent += documents

    def review(self) -> None:
        """Answer the requests that have come."""
        raise NotImplementedError

    def review_until(self, reached: Callable[[Snapshot], object]) -> None:
        deadline = time.monotonic() + _PATIENCE
        while not reached(self.snapshot):
            if self.daemon.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"gave up on the daemon:\n{self.daemon.log.read_text()[-4000:]}")
            self.review()
            time.sleep(0.1)

    def catch_up(self) -> None:
        self.review_until(lambda now: now.engine.documents_seen == self.sent)
        self.review_until(lambda now: not now.jobs_pending and not now.unsent_messages)

    def start_audit(self) -> None:
        watch = {"watch": self.snapshot.engine.watches[0].name}
        self.daemon.request("POST", "/api/v1/audits", json=watch).raise_for_status()


class FileRig(Rig):
    _read = 0

    def review(self) -> None:
        requests = self.state.with_name("out") / "label-requests.jsonl"
        if requests.exists():
            with (
                requests.open("rb") as file,
                self.state.with_name("labels.jsonl").open("ab") as out,
            ):
                file.seek(self._read)
                lines = [line for line in file if line.endswith(b"\n")]
                out.write(b"".join(workload.answer(json.loads(line)) + b"\n" for line in lines))
            self._read += sum(map(len, lines))


@contextmanager
def on_files(
    window: int, reservoir: int, watches: int = 1, share: float = workload.LABEL_SHARE
) -> Iterator[Rig]:
    with TemporaryDirectory() as folder, Path(folder, "documents.jsonl").open("wb") as source:
        config = workload.config_file(Path(folder), FILES, window, reservoir, watches, share)
        with DaemonProcess(config) as daemon:
            yield FileRig(daemon, source)
