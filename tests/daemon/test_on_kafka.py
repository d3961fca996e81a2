"""The real daemon in its own process, on a real broker."""

import json
import math
import signal
from contextlib import closing

import pytest
from kafka import KafkaProducer

from benchmarks.end_to_end import read_topic, run_scenario, true_figures, write_config
from scripts.daemon_process import DaemonProcess
from tests.daemon.synthetic import QUERIES, documents, lines
from tests.faults.commands import command

pytestmark = pytest.mark.kafka


def test_a_sigkill_in_an_audit_loses_and_doubles_nothing(broker, prefix, tmp_path):
    made = documents(5000)
    outcome = run_scenario(
        broker, tmp_path, made, QUERIES, window=3000, label_share=0.08, subsample=10, prefix=prefix
    )
    metrics, messages = outcome.metrics, outcome.messages

    def total(name):
        return sum(value for key, value in metrics.items() if key[0] == name)

    def distinct(topic, field="id"):
        return len({message[field] for message in messages[topic]})

    assert 0 < outcome.killed_at_progress < 1
    assert total("audits_completed_total") == 1
    assert total("documents_total") == len(made)
    assert total("alerts_total") == distinct("alerts")
    assert total("labels_requested_total") == distinct("label_requests")
    assert total("labels_received_total") == distinct("labels", "request_id")
    assert not messages["dead_letters"]
    for watch in QUERIES:
        truth = true_figures(made[-3000:], watch, messages["alerts"])
        assert truth["recall"] > 0.6
        assert 0.5 < metrics["prevalence_ratio", "stream", watch] / truth["prevalence"] < 2
        assert 0.5 < metrics["recall_ratio", "stream", watch] <= 1


def test_history_raises_no_alert_and_an_outage_loses_nothing(broker, prefix, tmp_path):
    def send(made):
        with closing(KafkaProducer(bootstrap_servers=broker.address)) as producer:
            for line in lines(made).splitlines():
                producer.send(f"{prefix}.documents", line.encode())

    made = documents(1000)
    broker.create_topic(f"{prefix}.documents", partitions=2)
    send(made[:600])
    config = write_config(tmp_path / "c.toml", broker.address, prefix, QUERIES, "")
    with DaemonProcess(config) as daemon:
        daemon.wait_for(lambda: daemon.metric("documents_total") == 600)
        assert read_topic(broker.address, f"{prefix}.alerts") == []
        broker.stop()
        try:
            daemon.wait_for(lambda: math.isnan(daemon.metric("lag_records", "documents")))
            assert not daemon.is_ready()
            assert daemon.request("GET", "/healthz").is_success
            assert daemon.stop() == 0
            daemon.start()
            assert not daemon.is_ready()
        finally:
            broker.start()
        send(made[600:])
        daemon.wait_for(lambda: daemon.is_ready() and daemon.metric("documents_total") >= 1000)
        assert daemon.metric("documents_total") == 1000


@pytest.mark.slow
def test_documents_that_share_records_count_once_across_sigkills(broker, prefix, tmp_path):
    posts = [{"id": each.id, "text": each.text} for each in documents(6000)]
    broker.create_topic(f"{prefix}.documents", partitions=2)
    top = 'documents.each = "data"\nbudget.label_share = 0.03\nwindow = 6000'
    config = write_config(tmp_path / "c.toml", broker.address, prefix, QUERIES, top)
    with (
        DaemonProcess(config) as daemon,
        closing(KafkaProducer(bootstrap_servers=broker.address)) as producer,
    ):
        daemon.wait_for(daemon.is_ready)
        for first in range(0, len(posts), 50):
            page = {"data": [*posts[first : first + 50], {"no": "text"}]}
            producer.send(f"{prefix}.documents", json.dumps(page).encode()).get()
            if first in (2000, 4000):
                daemon.wait_for(lambda least=first / 2: daemon.metric("documents_total") > least)
                daemon.stop(signal.SIGKILL)
                daemon.start()
        daemon.wait_for(lambda: daemon.metric("dead_letters_total", "documents") == 120)
        assert daemon.metric("documents_total") == len(posts)
        daemon.stop()
    alerts = read_topic(broker.address, f"{prefix}.alerts")
    sent = {(alert["id"], alert["watch"], alert["document_id"]) for alert in alerts}
    assert len(sent) == len({each[0] for each in sent}) == len({each[1:] for each in sent}) > 100
    shown = [json.loads(line) for line in command(config, "preview", "--limit=3").splitlines()[-3:]]
    assert [each in posts for each in shown] == [True] * 3
