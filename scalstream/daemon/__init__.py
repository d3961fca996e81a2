"""The running service: it owns the threads, the signals and the clock.

| Thread      | Does                                                   | Module     |
|-------------|--------------------------------------------------------|------------|
| main        | runs the engine and writes the state file, alone       | loop.py    |
| `documents` | reads the documents' topic or file, batch by batch     | pumps.py   |
| `labels`    | the same for labels                                    | pumps.py   |
| `output`    | sends what is in the outbox                            | pumps.py   |
| `notify-*`  | sends what waits for one destination                   | sender.py  |
| `machine`   | asks the built-in machine judge's endpoint             | client.py  |
| `worker`    | feeds the one process that fits curves and runs audits | worker.py  |
| `http`      | answers from the last snapshot, or asks the main one   | view.py    |

The others reach the main thread only through its queue (events.py), and it never waits for the
network. An error in any of them that trying again cannot mend ends the process. `service.py` wires
them together, and `embedded.py` runs them all inside another program.

A reader of Kafka has two helpers, `probe` and `offsets` (in transport/kafka/), which report to it.

Under `coordinate`, `documents` reads the screeners' digests instead, and one more thread,
`policies`, publishes what they screen by (coordinator.py). A screener has only `http` and
`screening` (screener.py), which `screener_service.py` wires together.
"""
