"""The real daemon inside another program, on documents that the program supplies."""

import signal
import time
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from scalstream.config.daemon import Config, Documents, Files, Http
from scalstream.config.engine import Settings
from scalstream.config.machine import MachineSettings
from scalstream.config.notifications import Notifications
from scalstream.daemon.service import serve
from scalstream.daemon.threads.events import Signalled, WorkQueue
from scalstream.daemon.view import View
from scalstream.store.rows import Cursor
from scalstream.transport.ports import Batch, Received

Batches = Iterable[Sequence[Mapping[str, Any]]]
_IDLE_SECONDS = 0.2


@dataclass(frozen=True)
class Running:
    url: str
    view: View
    """For any thread: `snapshot()`, and `lease` and `submit` for a reviewer that is a program."""
    ended: Future[None]
    """Done only if the daemon fails. `ended.result()` waits for that, and raises the cause."""


@contextmanager
def embedded(
    settings: Settings,
    batches: Batches,
    folder: Path,
    *,
    http: Http | None = None,
    pass_on: Sequence[str] = (),
    notifications: Notifications | None = None,
    machine: MachineSettings | None = None,
) -> Iterator[Running]:
    """Run the daemon in the background until the block ends, by default on a free loopback port.

    `batches` yields lists of `{"id": ..., "text": ...}` on a thread of its own. It sets the pace,
    but should yield, if only an empty list, about every second. The daemon outlives its end.
    `folder` gets the state file and out/. The worker process is spawned, so the program's main
    module must be safe to import.
    """
    config = Config(
        **{name: getattr(settings, name) for name in Settings.model_fields} | {"machine": machine},
        state=folder / "scalstream.db",
        documents=Documents(pass_on=tuple(pass_on)),
        files=Files(documents=folder, labels=folder / "labels.jsonl", output=folder / "out"),
        http=http or Http(port=0),
        notifications=notifications or Notifications(),
    )
    work_queue, source = WorkQueue(), _Supplied(batches)
    started: Future[Any] = Future()
    with ThreadPoolExecutor(1, "daemon") as thread:
        ended = thread.submit(
            serve, config, work_queue, documents=source, on_start=started.set_result
        )
        try:
            wait([started, ended], return_when=FIRST_COMPLETED)
            if started.done():
                view = started.result()
                yield Running(view.snapshot().url, view, ended)
        finally:
            work_queue.put(Signalled(signal.SIGTERM))
            ended.result()


class _Supplied:
    """It cannot be read again, so each start is a new epoch."""

    name = "supplied"

    def __init__(self, batches: Batches) -> None:
        self._batches = batches

    def read(self, cursor: Cursor | None) -> Generator[Batch, None, None]:
        epoch, read = cursor.epoch + 1 if cursor else 0, 0
        for documents in _then_idle(self._batches):
            now, values = time.time(), map(to_json, map(dict, documents))
            records = [Received(v, len(v), now, offset) for offset, v in enumerate(values, read)]
            read += len(records)
            yield Batch(records, Cursor(source=self.name, epoch=epoch, offsets={0: read}), now)

    def acknowledge(self, cursor: Cursor) -> None:
        pass


def _then_idle(batches: Batches) -> Batches:
    yield from batches
    while True:
        time.sleep(_IDLE_SECONDS)
        yield []
