"""The whole daemon on a real broker. tests/transport/test_kafka.py has the faults of one topic."""

import json
import math
import signal
from contextlib import closing, contextmanager

import pytest
from kafka import KafkaProducer, TopicPartition

from benchmarks.end_to_end import read_topic
from scalstream.daemon.gaps import marked
from scalstream.store.rows import Gap
from tests.daemon.synthetic import documents, lines
from tests.faults.commands import command, running
from tests.faults.test_doctor import kafka_config
from tests.store.test_store import estimate
from tests.transport.secured import client_settings

IMPATIENT = {"request_timeout_ms": 2000, "delivery_timeout_ms": 3000, "max_block_ms": 2000}
GAP = "Kafka deleted up to 100 records"


@contextmanager
def frozen(broker):
    broker.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        broker.process.send_signal(signal.SIGCONT)


@pytest.mark.kafka
def test_a_gap_and_a_hang_with_scram_and_kafkas_console_tools(broker, prefix, tmp_path, caplog):
    topic, made = f"{prefix}.documents", documents(900)
    client = client_settings(broker, "SCRAM") | IMPATIENT
    config = kafka_config(tmp_path, broker.addresses["SCRAM"], prefix, client)
    config.write_text('estimate_every = "1s"\nbudget.label_share = 0.1\n' + config.read_text())
    server = "--bootstrap-server", broker.address

    def metric(*name):
        return daemon.metrics()[name]

    def is_ready():
        return daemon.client.get("/readyz").is_success

    broker.create_topic(topic)
    with running(config) as daemon:
        daemon.wait_for(is_ready)
        producer = "org.apache.kafka.tools.ConsoleProducer"
        broker.tool(producer, *server, "--topic", topic, stdin=lines(made[:400]))
        daemon.wait_for(lambda: metric("documents_total") == 400)

        with frozen(broker):
            # A verdict raises a late alert, whose send then fails on a connection that is open.
            labels = [
                {"request_id": request["id"], "verdict": "relevant"}
                for request in daemon.lease("a", count=20)["requests"]
            ]
            daemon.post("labels", labels=labels).raise_for_status()
            daemon.wait_for(lambda: not metric("part_working", "output"))
            daemon.wait_for(lambda: math.isnan(metric("lag_records", "documents")))
            assert not is_ready()
            assert daemon.client.get("/healthz").is_success
            assert metric("unsent_messages") > 0
        daemon.wait_for(lambda: is_ready() and not metric("unsent_messages"))

    with closing(KafkaProducer(bootstrap_servers=broker.address)) as sender:
        for line in lines(made[400:]).splitlines():
            sender.send(topic, line.encode(), key=b"one key for everything")
    with closing(broker.admin()) as admin:
        admin.delete_records({TopicPartition(topic, 0): 500})
    with running(config) as daemon:
        daemon.wait_for(lambda: metric("estimate_documents", "stream", "cards") == 800)
        assert metric("skipped_records_total", "documents") == 100
        assert GAP in command(config, "status")
        stopped = daemon.running.view

    watches = stopped.snapshot().engine.watches
    alerts = {alert["id"] for alert in read_topic(broker.address, f"{prefix}.alerts")}
    assert len(alerts) == sum(sum(watch.alerts.values()) for watch in watches)
    assert sum(watch.alerts["review"] for watch in watches) > 0
    count = len(read_topic(broker.address, f"{prefix}.estimates"))
    printed = broker.tool(
        "org.apache.kafka.tools.consumer.ConsoleConsumer",
        *(*server, "--topic", f"{prefix}.estimates", "--from-beginning"),
        *("--max-messages", str(count)),
    )
    estimates = [json.loads(line) for line in printed.splitlines() if line.startswith("{")]
    warned = {(each["documents_seen"] > 400, GAP in str(each["warnings"])) for each in estimates}
    assert warned == {(False, False), (True, True)}
    assert client["sasl_plain_password"] not in caplog.text


@pytest.mark.parametrize(("documents_seen", "spans"), [(50, False), (51, True), (61, False)])
def test_the_warning_of_a_gap_ends_with_its_window(documents_seen, spans):
    given = estimate(1).model_copy(update={"documents_seen": documents_seen, "documents": 10})
    assert bool(marked(given, [Gap(50, 0, 100)]).warnings) == spans
