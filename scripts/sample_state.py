"""Writes a small state file of the present format, for later releases' tests to open.

    python -m scripts.sample_state tests/store/format-3.db

Its stream is synthetic. It has labels, an estimate, an audit under way, a dead letter, and a
removed watch whose cases are archived.
"""

import sys
import tempfile
import time
from pathlib import Path

from scalstream.config.daemon import Config
from scalstream.daemon.intake import RecordIntake
from scalstream.daemon.stored_engine import StoredEngine, open_engine
from scalstream.messages import Label
from scalstream.store.backups import back_up
from scalstream.store.rows import Cursor, Snapshot
from scalstream.transport.ports import Batch, Received
from tests.daemon.synthetic import QUERIES, documents, lines

DOCUMENTS = 400
SETTINGS = {
    "watches": [{"name": name, "query": query} for name, query in QUERIES.items()],
    "window": 2000,
    "budget": {"label_share": 0.2, "second_opinions": False},
    "audit": {"every": "never", "subsample": 5},
    "files": {"documents": "sample.jsonl"},
}


def write_sample(path: Path) -> None:
    made, now = documents(DOCUMENTS), time.time()
    topics = {each.id: each.topics for each in made}
    values = [*lines(made).encode().splitlines(), b"not JSON"]
    records = [Received(value, len(value), now, offset) for offset, value in enumerate(values)]
    cursor = Cursor(source="sample.jsonl", offsets={0: len(records)})
    with tempfile.TemporaryDirectory() as folder:
        config = Config(**SETTINGS, state=Path(folder) / "state.db")
        with open_engine(config) as stored:
            RecordIntake(stored).add("documents", Batch(records, cursor, now), now)
            stored.progress.cursors["documents"] = cursor
            settle(stored, now)
            for request in stored.engine.lease("simulated", 200, now):
                relevant = request.watch in topics[request.document_id]
                verdict = "relevant" if relevant else "not_relevant"
                label = Label(request_id=request.id, verdict=verdict, reviewer="simulated")
                stored.engine.label(label, now)
            stored.engine.set_watches(config.watches[:1], now)
            stored.engine.publish_estimates(now)
            stored.engine.request_audit("cards", now)
            settle(stored, now)
            stored.store.save_snapshot(_idle_snapshot(stored, now))
        back_up(config.state, path, replace=False)


def settle(stored: StoredEngine, now: float) -> None:
    """Do all that is due, with the worker's jobs in line."""
    cache: dict = {}
    stored.engine.tick(now)
    while jobs := stored.engine.new_jobs():
        for job in jobs:
            stored.engine.finish(job, job.run(cache), now)
    stored.commit()


def _idle_snapshot(stored: StoredEngine, now: float) -> Snapshot:
    empty = {name: {} for name in ("problems", "lag", "dead_letters", "skipped")}
    zeros = dict.fromkeys(("unsent_messages", "jobs_pending", "worker_restarts"), 0)
    return Snapshot(engine=stored.engine.status(now), url="", **empty, **zeros)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    write_sample(Path(sys.argv[1]))
