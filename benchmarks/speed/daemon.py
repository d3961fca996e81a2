"""The daemon on a real broker: its top rate, and the delay of its alerts at half of that."""

import json
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from itertools import cycle, takewhile
from multiprocessing.synchronize import Event

import numpy as np
from kafka import KafkaProducer

from benchmarks.speed.measure import Figure, Stopwatch, compared, cpu_of
from benchmarks.speed.on_kafka import KafkaRig, consumer_of, on_kafka, polled
from benchmarks.speed.stored_engine import RESERVOIR, WINDOW

_TURNS = 5
_SECONDS = 30
_PAUSE = 0.005
_SEARCH_PAUSE = 0.2
_FORWARDED = 20
"""The bare loop passes on one document in so many."""


def daemon(size: float) -> Iterator[Figure]:
    window = int(WINDOW * size)
    with on_kafka(window, int(RESERVOIR * size)) as running:
        for _ in range(10):
            running.send(window // 10)
            running.catch_up()
        before = _alerts(running)
        documents, ours, theirs, wall = _race(running, window // 10)
        yield compared("The daemon, beside a loop that only consumes", documents, ours, theirs, 0.5)
        rate, alerted = documents / wall, (_alerts(running) - before) / documents
        yield Figure("Its top rate by the clock", f"{rate:,.0f} a second, {alerted:.1%} alerted")
        yield from _delays(running, rate / 2, _SECONDS * size)


def _alerts(running: KafkaRig) -> int:
    return running.snapshot.engine.watches[0].alerts["score"]


def _race(running: KafkaRig, turn: int) -> tuple[int, float, float, float]:
    """Each turn is a backlog of one slice. Returns documents, both CPU times and our wall time."""
    pid, bare, ours, wall = running.daemon.process.pid, Stopwatch(), 0.0, 0.0
    with closing(consumer_of(running.address, "documents", "latest")) as consumer:
        polled(consumer, 2000)
        for _ in range(_TURNS):
            running.daemon.freeze()
            running.send(turn)
            time.sleep(1)
            with bare:
                left = turn
                while left:
                    left -= sum(map(len, consumer.poll(timeout_ms=100).values()))
            before, thawed = cpu_of(pid), time.time()
            running.daemon.process.send_signal(signal.SIGCONT)
            running.catch_up()
            ours += cpu_of(pid) - before
            wall += _last_alert_time(running) - thawed
    return _TURNS * turn, ours, bare.seconds, wall


def _last_alert_time(running: KafkaRig) -> float:
    with closing(consumer_of(running.address, "alerts", "latest")) as consumer:
        polled(consumer, 500)
        (partition,) = consumer.assignment()
        consumer.seek(partition, consumer.position(partition) - 50)
        alerts = polled(consumer, 5000)
    return max(a.timestamp for a in alerts if json.loads(a.value)["trigger"] == "score") / 1000


def _delays(running: KafkaRig, rate: float, seconds: float) -> Iterator[Figure]:
    def start_an_audit_unless_one_runs() -> None:
        if not running.snapshot.engine.watches[0].audit:
            running.start_audit()

    address = running.address
    for what, now_and_then, company in (
        ("", None, nullcontext()),
        (", while the inbox is searched", None, _searching(running)),
        (", during audits", start_an_audit_unless_one_runs, nullcontext()),
    ):
        with company:
            delays = _delays_of(running, "alerts", rate, seconds, now_and_then)
        yield _delay_figure(f"Arrival to alert at {rate:,.0f} a second{what}", delays, 250)
    status = running.snapshot.engine.watches[0]
    if not status.audit and not status.audits_completed:
        raise RuntimeError("no audit has run")

    running.daemon.stop()
    context = multiprocessing.get_context("spawn")
    forwarder = context.Process(target=_forward, args=(address, ready := context.Event()))
    forwarder.start()
    try:
        ready.wait()
        delays = _delays_of(running, "forwarded", rate, seconds, None)
    finally:
        forwarder.kill()
    yield _delay_figure("The same for a loop that only consumes and produces", delays, None)


@contextmanager
def _searching(running: KafkaRig) -> Iterator[None]:
    """One query after another over HTTP, five a second."""

    def search() -> None:
        words = ["overflow", '"remote attackers"', "authentication bypass", "kernel -linux", ""]
        for query in takewhile(lambda _: not done.wait(_SEARCH_PAUSE), cycle(words)):
            running.daemon.request("GET", "/api/v1/inbox", params={"q": query}).raise_for_status()

    done = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        searches = pool.submit(search)
        try:
            yield
        finally:
            done.set()
        searches.result()


def _delays_of(
    running: KafkaRig,
    topic: str,
    rate: float,
    seconds: float,
    now_and_then: Callable[[], None] | None,
) -> list[int]:
    """In milliseconds, between the broker's own timestamps. Both topics are read afterwards."""
    address, first = running.address, running.sent
    with (
        closing(consumer_of(address, "documents", "latest")) as documents,
        closing(consumer_of(address, topic, "latest")) as outputs,
    ):
        polled(documents, 1000), polled(outputs, 1000)
        began = reviewed = checked = time.monotonic()
        while (now := time.monotonic()) < began + seconds:
            running.send(first + int((now - began) * rate) - running.sent)
            if now - reviewed > 0.05:
                running.review()
                reviewed = now
            if now_and_then and now - checked > min(seconds / 10, 1):
                now_and_then()
                checked = now
            time.sleep(_PAUSE)
        arrived: dict[str, int] = {}
        while len(arrived) < running.sent - first:
            arrived |= {json.loads(r.value)["id"]: r.timestamp for r in polled(documents)}
        if topic == "alerts":
            running.catch_up()
        delays = []
        while records := polled(outputs, 2000):
            for record in records:
                message = json.loads(record.value)
                if message.get("trigger", "score") == "score":
                    name = message.get("document_id", message["id"])
                    delays.append(record.timestamp - arrived[name])
    return delays


def _delay_figure(what: str, delays: list[int], goal: int | None) -> Figure:
    median, slow, slowest = np.quantile(delays, [0.5, 0.99, 1])
    measured = f"median {median:.0f} ms, longest {slowest:.0f} ms, of {len(delays):,}; {_load()}"
    return Figure(f"{what}: 99% within", measured, slow, at_most=goal, unit=" ms")


def _load() -> str:
    return f"load average {os.getloadavg()[0]:.1f}"


def _forward(address: str, ready: Event) -> None:
    consumer = consumer_of(address, "documents", "latest")
    producer = KafkaProducer(bootstrap_servers=address, metrics_enabled=False)
    producer.partitions_for("forwarded")
    polled(consumer, 2000)
    ready.set()
    while True:
        for record in polled(consumer):
            if record.offset % _FORWARDED == 0:
                producer.send("forwarded", record.value)
