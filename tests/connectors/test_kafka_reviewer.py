"""The example of a labelling consumer, on a real broker."""

import io
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from kafka import KafkaProducer

from benchmarks.end_to_end import read_topic
from examples.kafka_reviewer import review
from scalstream.messages import Label, LabelRequest

pytestmark = pytest.mark.kafka


def test_it_answers_in_order_skips_the_expired_and_resumes(broker, prefix, monkeypatch, capsys):
    topics, now = (f"{prefix}.requests", f"{prefix}.labels"), datetime.now(UTC)
    for topic in topics:
        broker.create_topic(topic, partitions=1)
    with closing(KafkaProducer(bootstrap_servers=broker.address)) as producer:
        for name, days in {"a": 1, "expired": -1, "b": 1, "c": 1, "left": 1}.items():
            request = LabelRequest(
                **dict.fromkeys(("id", "watch", "document_id", "guidance"), name),
                time=now,
                watch_revision=1,
                text="\x1b[2J",
                expires_at=now + timedelta(days=days),
            )
            producer.send(topics[0], request.model_dump_json().encode())
    for typed in ("what\ny\n", "n\ns\n"):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        review(broker.address, "simulated", *topics)
    labels = map(Label.model_validate, read_topic(broker.address, topics[1]))
    answers = [(label.request_id, label.verdict) for label in labels]
    assert answers == [("a", "relevant"), ("b", "not_relevant"), ("c", "skip")]
    assert "\x1b" not in capsys.readouterr().out
