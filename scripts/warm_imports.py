"""On import, runs a daemon and an engine once, so that forks have all their code loaded."""

import logging
import tempfile
from pathlib import Path

import scalstream.cli  # noqa: F401
from scalstream.transport.kafka.wire.batches import Fetched
from scalstream.transport.kafka.wire.record_writing import joined, key_hashes, write_batches
from tests.daemon.synthetic import documents, lines
from tests.daemon.test_on_files import write_config
from tests.engine.rig import Rig
from tests.faults.commands import run_to_the_end
from tests.transport.test_batches import batch

logging.disable()
with tempfile.TemporaryDirectory() as folder:
    Path(folder, "posts.jsonl").write_text(lines(documents(1000)))
    for _ in range(2):
        run_to_the_end(write_config(Path(folder)))
logging.disable(logging.NOTSET)

rig = Rig()
rig.stream(1000)
rig.engine.request_audit("cards", rig.now)
rig.stream(250)

list(Fetched(("", 0), batch(0, [b""]), 0, 1).runs())
packed = joined([b""])
write_batches(*packed, *packed, key_hashes(*packed), packed[1][:1], 0)
