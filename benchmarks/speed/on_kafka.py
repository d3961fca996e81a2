"""The rig on a real broker."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from kafka import KafkaConsumer, KafkaProducer

from benchmarks.speed import workload
from benchmarks.speed.rig import Rig
from benchmarks.speed.stored_engine import BATCH
from scripts.daemon_process import DaemonProcess
from scripts.local_broker import Broker

PARTITIONS = 4
_STAMPED_BY_BROKER = {"message.timestamp.type": "LogAppendTime"}


def consumer_of(address: str, topic: str, start: str = "earliest") -> KafkaConsumer:
    """With the settings of ours that bear on speed."""
    return KafkaConsumer(
        topic,
        bootstrap_servers=address,
        auto_offset_reset=start,
        enable_auto_commit=False,
        isolation_level="read_committed",
        metrics_enabled=False,
        max_poll_records=BATCH,
        fetch_max_wait_ms=200,
    )


def polled(consumer: KafkaConsumer, wait_ms: int = 100) -> list:
    return [record for own in consumer.poll(timeout_ms=wait_ms).values() for record in own]


class KafkaRig(Rig):
    def __init__(self, broker: Broker, daemon: DaemonProcess, stack: ExitStack) -> None:
        self.address = broker.address
        self._requests = stack.enter_context(closing(consumer_of(broker.address, "requests")))
        self._labels = stack.enter_context(closing(KafkaProducer(bootstrap_servers=broker.address)))
        # Kafka's own producer, since one in Python would take a core from what is measured.
        command = broker.java("org.apache.kafka.tools.ConsoleProducer", "--topic", "documents")
        command += ["--bootstrap-server", broker.address, "--batch-size", "65536", "--timeout", "5"]
        source = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
        super().__init__(daemon, stack.enter_context(source).stdin)

    def review(self) -> None:
        for request in polled(self._requests, 0):
            self._labels.send("labels", workload.answer(json.loads(request.value)))


@contextmanager
def on_kafka(window: int, reservoir: int) -> Iterator[KafkaRig]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        broker = stack.enter_context(Broker(folder))
        broker.create_topic("documents", PARTITIONS, **_STAMPED_BY_BROKER)
        for topic in ("alerts", "forwarded", "requests", "labels"):
            broker.create_topic(topic, **_STAMPED_BY_BROKER)
        kafka = (
            f"[kafka]\nbootstrap_servers = '{broker.address}'\nstart = 'earliest'\n"
            "[kafka.topics]\ndocuments = 'documents'\nalerts = 'alerts'\n"
            "label_requests = 'requests'\nlabels = 'labels'"
        )
        config = workload.config_file(folder, kafka, window, reservoir)
        yield KafkaRig(broker, stack.enter_context(DaemonProcess(config)), stack)
