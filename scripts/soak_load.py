"""The synthetic stream and the simulated reviewer of the soaks."""

import json
import random
import threading
from contextlib import closing, suppress

import httpx
from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from scripts.daemon_process import DaemonProcess
from tests.daemon.synthetic import QUERIES, documents

_BURST, _BURST_SECONDS = 15, 0.1
_CAMPAIGN_EVERY, _CAMPAIGN_DOCUMENTS = 3000, 1200
"""For this many of every so many documents, one in each burst is a near-copy of one text."""


class Load:
    """A producer, and a reviewer who answers by turns over Kafka and HTTP."""

    CHANNELS = ("forum", "chat", "mail")

    def __init__(self, address: str, prefix: str, daemon: DaemonProcess, seed: int) -> None:
        self.stopping = threading.Event()
        self.burst_sent = threading.Event()
        self.topics: dict[str, frozenset[str]] = {}
        self.acknowledged: set[str] = set()
        """The ids of labels."""
        self._address, self._prefix, self._daemon, self._seed = address, prefix, daemon, seed

    def produce(self) -> None:
        with closing(KafkaProducer(bootstrap_servers=self._address, linger_ms=5)) as producer:
            while not self.stopping.wait(_BURST_SECONDS):
                sent = []
                for document in documents(_BURST, seed=self._seed << 32 | len(self.topics)):
                    number, text, topics = len(self.topics), document.text, document.topics
                    if not sent and number % _CAMPAIGN_EVERY < _CAMPAIGN_DOCUMENTS:
                        text, topics = _near_copy(number), frozenset(["cards"])
                    name, channel = f"d{number}", self.CHANNELS[number % len(self.CHANNELS)]
                    self.topics[name] = topics
                    body = json.dumps({"id": name, "text": text, "channel": channel}).encode()
                    sent.append(producer.send(f"{self._prefix}.documents", body))
                for future in sent:
                    future.get(60)
                self.burst_sent.set()

    def review(self) -> None:
        consumer = KafkaConsumer(bootstrap_servers=self._address, auto_offset_reset="earliest")
        consumer.assign([TopicPartition(f"{self._prefix}.label_requests", 0)])
        with closing(consumer), closing(KafkaProducer(bootstrap_servers=self._address)) as producer:
            while not self.stopping.is_set():
                records = [record for some in consumer.poll(200).values() for record in some]
                labels = [self._label(json.loads(record.value)) for record in records]
                over_kafka = labels[::2] if self._post(labels[1::2]) else labels
                topic = f"{self._prefix}.labels"
                for future in [producer.send(topic, json.dumps(x).encode()) for x in over_kafka]:
                    future.get(60)
                self.acknowledged.update(label["id"] for label in labels)

    def is_taken_in(self) -> bool:
        """Whether the daemon has counted all documents and labels so far."""
        metrics = self._daemon.metrics()
        labels = sum(metrics["labels_received_total", watch] for watch in QUERIES)
        return metrics["documents_total",] >= len(self.topics) and labels >= len(self.acknowledged)

    def _label(self, request: dict) -> dict:
        relevant = request["watch"] in self.topics[request["document_id"]]
        verdict = "relevant" if relevant else "not_relevant"
        return {"id": request["id"], "request_id": request["id"], "verdict": verdict}

    def _post(self, labels: list[dict]) -> bool:
        with suppress(httpx.TransportError):
            body = {"labels": labels}
            return (
                bool(labels)
                and self._daemon.request("POST", "/api/v1/labels", json=body).is_success
            )
        return False


def _near_copy(number: int) -> str:
    campaign = random.Random(number // _CAMPAIGN_EVERY)
    words = [f"word{campaign.randrange(400)}" for _ in range(20)]
    return " ".join([QUERIES["cards"], *words, f"copy{number}x"])


def once_each(messages: list[dict]) -> dict[str, dict]:
    """By id. Raises AssertionError if a repeat differs."""
    by_id: dict[str, dict] = {}
    for message in messages:
        assert by_id.setdefault(message["id"], message) == message, "an id is reused"
    return by_id
