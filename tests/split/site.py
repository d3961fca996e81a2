"""One installation on the real broker, with its processes as threads of this one."""

import json
import signal
import time
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager

from kafka import KafkaProducer

from benchmarks.end_to_end import read_topic, write_config
from scalstream.config.loading import load_config
from scalstream.daemon.service import serve
from scalstream.daemon.split.screener import Screening
from scalstream.daemon.threads.events import Signalled, WorkQueue
from scalstream.sampling.keys import Secret
from scalstream.store.secret import existing_secret
from scalstream.transport.kafka.cluster import Cluster
from scripts.soak_split import IMPATIENT
from tests.daemon.synthetic import QUERIES

SETTINGS = """\
secret = "a secret for these tests"
budget = {label_share = 0.1, second_opinions = false}
audit = {every = "never", on_drift = false}
"""


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return value


def send(broker, topic, made, partitions, times=None):
    with closing(KafkaProducer(bootstrap_servers=broker.address, linger_ms=5)) as producer:
        for at, each in enumerate(made):
            value = (
                each
                if isinstance(each, bytes)
                else json.dumps({"id": each.id, "text": each.text}).encode()
            )
            stamp = times and int(1000 * times[at])
            producer.send(
                topic, value, partition=partitions[at % len(partitions)], timestamp_ms=stamp
            )


class Site:
    """`overrides` are settings, spelt as in the environment."""

    def __init__(self, broker, prefix, folder, top="", **overrides):
        folder.mkdir(exist_ok=True)
        self.broker, self.prefix, self.overrides = broker, prefix, overrides
        watch = {"cards": QUERIES["cards"]}
        self.path = write_config(folder / "c.toml", broker.address, prefix, watch, SETTINGS + top)
        self.path.write_text(self.path.read_text() + IMPATIENT)

    def config(self, **overrides):
        given = (self.overrides | overrides).items()
        return load_config(self.path, {f"SCALSTREAM_{k.upper()}": str(v) for k, v in given})

    def read(self, purpose):
        return read_topic(self.broker.address, f"{self.prefix}.{purpose}")

    @contextmanager
    def daemon(self, coordinating=True, **overrides):
        """Yields its view, whose `ended` is done if it has failed."""
        work_queue, started, config = WorkQueue(), Future(), self.config(**overrides)
        with ThreadPoolExecutor(1) as thread:
            ended = thread.submit(
                serve, config, work_queue, on_start=started.set_result, coordinating=coordinating
            )
            try:
                wait([started, ended], return_when=FIRST_COMPLETED)
                view = started.result(0) if started.done() else ended.result()
                view.ended = ended
                yield view
            finally:
                work_queue.put(Signalled(signal.SIGTERM))

    @contextmanager
    def screeners(self, count=1, **overrides):
        config = self.config(**overrides)
        secret = Secret(existing_secret(config.secret.reveal(), config.state))
        threads = [Screening(Cluster(config.kafka), secret, WorkQueue()) for _ in range(count)]
        with ExitStack() as stack:
            for thread in threads:
                thread.start()
                stack.callback(thread.join, 30)
            for thread in threads:
                stack.callback(thread.stop)
            yield threads


def count_to(view, documents):
    wait_for(lambda: view.snapshot().engine.documents_seen >= documents or view.ended.done())
    assert not view.ended.done(), view.ended.result()
    assert view.snapshot().engine.documents_seen == documents
