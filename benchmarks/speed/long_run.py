"""A stream that gathers verdicts quickly, with audits, second opinions, alerts and campaigns."""

import json
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from benchmarks.speed import workload
from scalstream.config.daemon import Config
from scalstream.daemon.intake import RecordIntake
from scalstream.daemon.stored_engine import StoredEngine, open_engine
from scalstream.engine.models.trainer import RefitJob
from scalstream.messages import Label
from scalstream.store.rows import Cursor
from scalstream.transport.ports import Batch, Received

_BATCHES_IN_A_WINDOW = 10
_SECONDS_A_DOCUMENT = 10
_IN_A_CAMPAIGN = 50
"""One document in so many."""
_CAMPAIGN_DOCUMENTS = 5000
_RELEVANT = 7
"""One document in so many. With fewer, the first point comes before the 5,000 relevant verdicts
that fill their half of training, and a refit takes longer until they do."""


def config_for(state: Path, window: int) -> Config:
    return Config(
        state=state,
        watches=workload.watches(),
        window=window,
        estimate_every="never",  # there is still one for each slice
        budget={"label_share": 0.6},
        review={"outstanding": 100_000},
        audit={"every": window * 3 // 2, "on_drift": False, "subsample": 10},
        files={"documents": "documents.jsonl"},
    )


@cache
def _halves() -> dict[bool, list[tuple[str, str]]]:
    """The first and the last words of the corpus's texts, by whether they are relevant."""
    (watch,), halves = workload.watches(), {True: [], False: []}
    for document in workload.corpus():
        words = document.text.split()
        halves[watch.name in document.topics].append((" ".join(words[:25]), " ".join(words[-10:])))
    return halves


def _seed(number: int) -> int:
    """A campaign's members share one."""
    return number if number % _IN_A_CAMPAIGN else 10**9 + number // _CAMPAIGN_DOCUMENTS


def _is_relevant(number: int) -> bool:
    return not _seed(number) % _RELEVANT


def _text(number: int) -> str:
    """Parts of two real texts and some made-up words, so that only campaigns are near-copies."""
    picks, halves = random.Random(_seed(number)), _halves()
    opening, ending = picks.choice(halves[_is_relevant(number)])[0], picks.choice(halves[False])[1]
    made_up = picks.randbytes(16).hex(" ", 2).translate(workload.AS_LETTERS)
    return f"{opening} {ending} {made_up} {number}"


class LongRun:
    """Feeds the stream, and answers each request faultlessly in the next batch."""

    def __init__(self, stored: StoredEngine, window: int) -> None:
        self.stored, self._batch = stored, window // _BATCHES_IN_A_WINDOW
        self.documents = self.verdicts = 0
        self.last_refit: RefitJob | None = None
        self._intake, self._started = RecordIntake(stored), time.time()
        self._cache: dict[str, Any] = {}

    @property
    def now(self) -> float:
        return self._started + _SECONDS_A_DOCUMENT * self.documents

    def feed_until(self, verdicts: int) -> None:
        while self.verdicts < verdicts:
            numbers = range(self.documents, self.documents + self._batch)
            self.documents = numbers.stop
            values = {n: to_json({"id": str(n), "text": _text(n)}) for n in numbers}
            records = [Received(value, len(value), self.now, n) for n, value in values.items()]
            cursor = Cursor(source="documents", offsets={0: numbers.stop})
            self._intake.add("documents", Batch(records, cursor, self.now), self.now)
            self.stored.progress.cursors["documents"] = cursor
            self._settle()
            while self._answer():
                self._settle()

    def _answer(self) -> bool:
        store, asked = self.stored.store, []
        while sent := store.unsent(self.stored.progress.delivered):
            self.stored.progress.delivered = sent[-1].number
            asked += [json.loads(each.body) for each in sent if each.output == "label_requests"]
        for request in asked:
            relevant = _is_relevant(int(request["document_id"]))
            verdict = "relevant" if relevant else "not_relevant"
            self.stored.engine.label(Label(request_id=request["id"], verdict=verdict), self.now)
        self.verdicts += len(asked)
        return bool(asked)

    def _settle(self) -> None:
        engine = self.stored.engine
        engine.tick(self.now)
        while jobs := engine.new_jobs():
            for job in jobs:
                self.last_refit = job if isinstance(job, RefitJob) else self.last_refit
                engine.finish(job, job.run(self._cache), self.now)
        self.stored.commit()


@contextmanager
def long_run(state: Path, window: int) -> Iterator[LongRun]:
    with open_engine(config_for(state, window)) as stored:
        yield LongRun(stored, window)
