from contextlib import closing

import pytest

from scalstream.store.rows import Outgoing
from scalstream.transport.kafka.sink import KafkaSink
from scalstream.transport.kafka.source import KafkaSource
from scalstream.transport.ports import UnavailableError
from scripts.local_broker import free_port
from tests.transport.secured import client_settings
from tests.transport.test_kafka import cluster_at, read

pytestmark = pytest.mark.kafka
TOPICS = "secured"


@pytest.fixture(scope="module")
def topics(broker):
    broker.create_topic(f"{TOPICS}.documents")


@pytest.mark.parametrize(
    ("listener", "changes"),
    [
        ("TLS", {}),
        ("TLS", {"ssl_ciphers": "ECDHE+AESGCM"}),
        ("MUTUAL", {}),
        ("SCRAM", {}),
        ("SCRAM", {"sasl_mechanism": "SCRAM-SHA-256"}),
    ],
)
@pytest.mark.usefixtures("topics")
def test_a_message_is_written_and_read_back(broker, prefix, listener, changes):
    client = client_settings(broker, listener) | changes
    cluster = cluster_at(broker.addresses[listener], TOPICS, client=client)
    source, body = KafkaSource(cluster, f"{TOPICS}.alerts", "earliest"), prefix.encode() * 20_000
    with closing(KafkaSink(cluster)) as sink:
        sink.send([Outgoing(1, "alerts", "k", body)])
    assert read(source, None, 1)[0][-1] == body


@pytest.mark.parametrize(
    ("listener", "changes", "advice"),
    [
        ("TLS", {"ssl_cafile": "other-ca.pem"}, "verify failed.*check kafka.client.ssl_cafile"),
        ("TLS", {"security_protocol": "PLAINTEXT", "ssl_cafile": None}, "security_protocol"),
        ("MUTUAL", {"ssl_certfile": None, "ssl_keyfile": None}, "certificate"),
        ("MUTUAL", {"ssl_password": "hunter2"}, "ssl_keyfile and ssl_password"),
        ("MUTUAL", {"ssl_password": None}, "ssl_keyfile and ssl_password"),
        ("SCRAM", {"sasl_plain_password": "hunter2"}, "SASL .*password"),
        ("SCRAM", {"sasl_plain_password": None}, "needs kafka.client.sasl_plain_password"),
        ("SCRAM", {"sasl_mechanism": "SCRAM"}, "one of .*SCRAM-SHA-512"),
        ("TLS", {"security_protocol": None}, "ssl_cafile needs security_protocol"),
    ],
)
def test_a_wrong_setting_is_pointed_at_and_no_secret_is_shown(
    broker, monkeypatch, caplog, listener, changes, advice
):
    monkeypatch.chdir(broker.folder)
    client = client_settings(broker, listener) | changes | {"bootstrap_timeout_ms": 1500}
    client = {name: value for name, value in client.items() if value is not None}

    def connect():
        cluster = cluster_at(broker.addresses[listener], TOPICS, client=client)
        next(KafkaSource(cluster, f"{TOPICS}.documents", "earliest").read(None))

    with pytest.raises((ValueError, UnavailableError), match=advice) as raised:
        connect()
    assert "hunter2" not in str(raised.value) + caplog.text


def test_a_closed_port_is_told_from_a_wrong_setting():
    cluster = cluster_at(f"127.0.0.1:{free_port()}", "x", client={"bootstrap_timeout_ms": 500})
    with pytest.raises(UnavailableError, match="is the broker running"):
        next(KafkaSource(cluster, "x.documents", "earliest").read(None))
