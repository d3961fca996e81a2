import numpy as np

from scalstream.config.engine import Settings
from scalstream.engine.core import Engine
from scalstream.engine.screening.arrivals import Arrival
from scalstream.engine.state.records import Records
from scalstream.sampling.keys import Secret
from scalstream.text.document import Document

SLICE, CAPACITY, BATCH = 5000, 400, 250


def test_a_slice_of_known_size_keeps_its_smallest_keys_and_stores_few_others():
    engine = Engine(Settings(window=10 * SLICE, reservoir_size=10 * CAPACITY), b"secret")
    records, stored = {}, [0, 0]
    for first in range(0, 2 * SLICE, BATCH):
        engine.ingest(
            [Arrival(Document("", "text"), 0, at) for at in range(first, first + BATCH)], 0
        )
        changes = engine.drain()
        records |= {record[:2]: record for record in changes.saved}
        for name in changes.removed:
            records.pop(name, None)
        stored[first // SLICE] += sum(record.kind == "document" for record in changes.saved)

    keys = Secret(b"secret").keys(np.arange(2 * SLICE, dtype=np.uint64), "key", "", 0)
    smallest = np.sort(keys.reshape(2, SLICE))[:, :CAPACITY]
    documents = Records(records.values(), keep_state=True).documents.held()
    assert sorted(sampled.key for sampled in documents) == sorted(smallest.flat)
    assert stored[1] < 1.5 * CAPACITY < stored[0] / 2


def test_deletions_keep_up_with_batches_that_are_longer_than_the_window():
    engine, stored = Engine(Settings(window=1000), b"secret"), set()
    for first in range(0, 3 * SLICE, SLICE):
        engine.ingest(
            [Arrival(Document("", "text"), 0, at) for at in range(first, first + SLICE)], 0
        )
        changes = engine.drain()
        stored = (stored | {record[:2] for record in changes.saved}) - set(changes.removed)
        assert sum(kind == "document" for kind, _ in stored) == 1000
