"""What the split form costs its coordinator, on a real broker, and what follows from that.

    SCALSTREAM_CORPORA=FOLDER python -m benchmarks.scale_out [--size 1] [CASE ...]

The coordinator is frozen while the screeners work, and its CPU time is taken as it catches up. That
is how it works at its limit, and a busy machine changes the figure little. The text is that of
`make bench`, and the reviewer is simulated.
"""

import argparse
import json
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks.speed import workload
from benchmarks.speed.measure import cpu_of, memory_of
from benchmarks.speed.on_kafka import PARTITIONS, KafkaRig, consumer_of, polled
from scripts.daemon_process import DaemonProcess
from scripts.local_broker import Broker

MILLION = 1_000_000
_SCREENERS = 2
_TEACHING_STEPS, _TEACHING_STEP = 10, 5000
_TRICKLE_SECONDS, _IDLE_SECONDS = 20, 10
_MOST_DIGESTS_A_SECOND = 10
"""From one screener."""
_BY_SHARE = f"label_share = {workload.LABEL_SHARE}"
_CONFIG = """\
state = "state.db"
window = {window}
reservoir_size = {reservoir}
budget = {{{budget}, second_opinions = false}}
review.outstanding = 100_000
audit = {{every = "never", on_drift = false}}
http.port = 0
[kafka]
bootstrap_servers = "{address}"
start = "earliest"
topics.documents = "documents"
topics.label_requests = "requests"
topics.labels = "labels"
"""


class Case(NamedTuple):
    watches: int
    documents: int
    window: str | int = "7d"
    reservoir: int = 1000
    """So small that few documents enter it, as with the default one in a week of a fast stream."""
    budget: str = "labels_per_day = 300"


CASES = {
    "one": Case(1, MILLION),
    "many": Case(24, 300_000),
    "short": Case(1, 500_000, window=250_000, reservoir=50_000, budget=_BY_SHARE),
}


class Cost(NamedTuple):
    documents: float
    coordinator: float
    """CPU seconds, without the worker, which has a core of its own."""
    worker: float
    screeners: float
    alerts: float
    digests: float
    digest_bytes: float


class Meter:
    def __init__(self, rig: KafkaRig, screeners: Sequence[DaemonProcess], digests) -> None:
        self.rig, self.screeners, self._digests = rig, screeners, digests

    def cost_of(self, send: Callable[[], None]) -> Cost:
        rig, screened = self.rig, self._screened() - self.rig.sent
        rig.daemon.freeze()
        before = self._so_far()
        send()
        while self._screened() - rig.sent < screened:
            time.sleep(1)
        rig.daemon.process.send_signal(signal.SIGCONT)
        rig.catch_up()
        spent, records = self._so_far() - before, []
        while more := polled(self._digests, 2000):
            records += more
        first_pieces = sum(not any(record.key[8:12]) for record in records)
        return Cost(*spent, first_pieces, sum(len(record.value) for record in records))

    def trickle(self) -> None:
        """Enough for every screener to commit as often as it may."""
        end = time.monotonic() + _TRICKLE_SECONDS
        while time.monotonic() < end:
            self.rig.send(20)
            time.sleep(0.05)

    def idle_share_of_a_core(self) -> float:
        before, began = self._so_far(), time.monotonic()
        time.sleep(_IDLE_SECONDS)
        return (self._so_far() - before)[1] / (time.monotonic() - began)

    def _screened(self) -> float:
        return sum(each.metric("screener_documents_total") for each in self.screeners)

    def _so_far(self) -> np.ndarray:
        pid = self.rig.daemon.process.pid
        own = sum(psutil.Process(pid).cpu_times()[:2])
        screening = sum(cpu_of(each.process.pid) for each in self.screeners)
        alerts = sum(watch.alerts["score"] for watch in self.rig.snapshot.engine.watches)
        return np.array([self.rig.sent, own, cpu_of(pid) - own, screening, alerts])


def _write_config(folder: Path, address: str, case: Case) -> Path:
    text = _CONFIG.format_map(case._asdict() | {"window": repr(case.window), "address": address})
    for watch in workload.watches(case.watches):
        text += f"[[watches]]\nname = {json.dumps(watch.name)}\nquery = {json.dumps(watch.query)}\n"
        text += 'target = "f1"\n'  # on a fast stream nobody could read the alerts of a high recall
    (path := folder / "scalstream.toml").write_text(text)
    return path


@contextmanager
def split_form(case: Case) -> Iterator[Meter]:
    """With models that `run` has taught, so that the share of alerts is a real one."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        broker = stack.enter_context(Broker(folder))
        broker.create_topic("documents", PARTITIONS)
        for topic in ("requests", "labels"):
            broker.create_topic(topic)
        teaching = case._replace(reservoir=50_000, budget=_BY_SHARE)
        config = _write_config(folder, broker.address, teaching)
        daemon = stack.enter_context(DaemonProcess(config))
        rig = KafkaRig(broker, daemon, stack)
        for _ in range(_TEACHING_STEPS):
            rig.send(_TEACHING_STEP)
            rig.catch_up()
        daemon.stop()
        _write_config(folder, broker.address, case)
        daemon.command = "coordinate"
        daemon.start()
        screeners = [
            stack.enter_context(DaemonProcess(config, "screen", f"screener{number}"))
            for number in range(_SCREENERS)
        ]
        share = PARTITIONS / _SCREENERS
        daemon.wait_for(lambda: all(s.metric("screener_partitions") == share for s in screeners))
        digests = stack.enter_context(closing(consumer_of(broker.address, "scalstream.digests")))
        yield Meter(rig, screeners, digests)


def measure(case: Case, size: float) -> None:
    with split_form(case) as meter:
        meter.cost_of(lambda: meter.rig.send(_TEACHING_STEP))  # loads the compiled code
        light = meter.cost_of(meter.trickle)
        busy = meter.cost_of(lambda: meter.rig.send(int(case.documents * size)))
        memory = max(memory_of(each.process.pid) for each in meter.screeners)
        idle = meter.idle_share_of_a_core()
    each, a_digest = (
        Cost(*np.array(busy) * MILLION / busy.documents),
        light.coordinator / light.digests,
    )
    print(
        f"{case}\n"
        f"  For a million documents: {each.coordinator:.2f} CPU s in the coordinator,"
        f" {each.worker:.2f} in its worker and {each.screeners:.1f} in screeners;"
        f" {each.digests:.0f} digests of {each.digest_bytes / 1e6:.2f} MB in all;"
        f" {each.alerts:,.0f} alerts\n"
        f"  For a digest of a few documents: {1e3 * a_digest:.2f} CPU ms and"
        f" {light.digest_bytes / light.digests / 1e3:.1f} kB\n"
        f"  The idle coordinator takes {idle:.1%} of a core, and a screener {memory / 1e6:.0f} MB\n"
        f"  Projected for one coordinator: {(1 - idle) * MILLION / each.coordinator:,.0f} documents"
        f" a second, from {(1 - idle) * each.screeners / each.coordinator:.0f} busy screeners;"
        f" or {(1 - idle) / a_digest / _MOST_DIGESTS_A_SECOND:.0f} lightly loaded ones",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}")
    parser.add_argument("--size", type=float, default=1, help="scales the documents")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - CASES.keys():
        parser.error(f"there is no case {unknown.pop()}")
    for name in arguments.cases or CASES:
        measure(CASES[name], arguments.size)


if __name__ == "__main__":
    main()
