"""The daemon's work without its threads and network: parse, ingest, run jobs, commit, answer."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.speed import workload
from benchmarks.speed.measure import Stopwatch
from scalstream.cli.memory import collect_seldom
from scalstream.config.loading import load_config
from scalstream.daemon.intake import RecordIntake
from scalstream.daemon.stored_engine import StoredEngine, open_engine
from scalstream.store.rows import Cursor, Input
from scalstream.transport.ports import Batch, Columns, Received

WINDOW = 1_000_000
RESERVOIR = 200_000
FILES = "[files]\ndocuments = 'documents.jsonl'\nfollow = true"
BATCH = 5000
"""What one poll of Kafka gives at most."""
_SECONDS_A_DOCUMENT = 1e-5


class FedEngine:
    """`stopwatch` leaves out the making of documents and labels."""

    def __init__(self, stored: StoredEngine, length: int) -> None:
        self.stored, self.stopwatch = stored, Stopwatch()
        self.documents = stored.engine.status(time.time()).documents_seen
        self.labels = self.alerts = 0
        self._intake, self._length, self._started = RecordIntake(stored), length, time.time()
        self._cache: dict[str, Any] = {}
        self._answers: list[bytes] = []

    @property
    def now(self) -> float:
        return self._started + _SECONDS_A_DOCUMENT * self.documents

    def feed(self, documents: int) -> None:
        for numbers in workload.chunks(range(self.documents, self.documents + documents), BATCH):
            records = workload.records(numbers, self._length)
            batches = {
                "labels": self._batch("labels", self._answers, self.labels),
                "documents": self._batch("documents", records, self.documents),
            }
            self.documents, self.labels = numbers.stop, self.labels + len(self._answers)
            with self.stopwatch:
                self._step(batches)
                sent = self.stored.store.unsent()
                while sent and (more := self.stored.store.unsent(sent[-1].number)):
                    sent += more
            self.stored.progress.delivered = sent[-1].number if sent else 0
            self.alerts += sum(message.output == "alerts" for message in sent)
            requests = (json.loads(m.body) for m in sent if m.output == "label_requests")
            self._answers = list(map(workload.answer, requests))

    def _batch(self, source: str, values: list[bytes], first: int) -> Batch:
        now = self.now
        records = [Received(value, len(value), now, at) for at, value in enumerate(values, first)]
        return Batch(
            Columns.of(records), Cursor(source=source, offsets={0: first + len(values)}), now
        )

    def _step(self, batches: dict[Input, Batch]) -> None:
        stored, now = self.stored, self.now
        for input, batch in batches.items():
            self._intake.add(input, batch, now)
            stored.progress.cursors[input] = batch.cursor
        stored.engine.tick(now)
        while jobs := stored.engine.new_jobs():
            for job in jobs:
                stored.engine.finish(job, job.run(self._cache), now)
        stored.commit()


@contextmanager
def stored_engine(
    window: int,
    reservoir: int,
    watches: int = 1,
    share: float = workload.LABEL_SHARE,
    length: int = 1,
    folder: Path | None = None,
) -> Iterator[FedEngine]:
    """It goes on from the state in `folder`, if there is any."""
    collect_seldom()
    with TemporaryDirectory() as scratch:
        path = workload.config_file(
            folder or Path(scratch), FILES, window, reservoir, watches, share
        )
        with open_engine(load_config(path)) as stored:
            yield FedEngine(stored, length)
