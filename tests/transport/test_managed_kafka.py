"""OAUTHBEARER, MSK's IAM and the creation of topics. No test here reaches beyond loopback."""

import json
import os
import time
from contextlib import closing
from urllib.parse import urlencode

import pytest
from kafka.admin import ConfigResource
from kafka.errors import UnsupportedSaslMechanismError
from kafka.net.sasl import get_sasl_mechanism

from scalstream.config.credentials import OAuth
from scalstream.config.daemon import Kafka
from scalstream.store.rows import Outgoing
from scalstream.transport.kafka import connecting, creation, oauth
from scalstream.transport.kafka.cluster import Cluster
from scalstream.transport.kafka.sink import KafkaSink
from scalstream.transport.kafka.source import KafkaSource
from scalstream.transport.ports import UnavailableError
from scripts.broker_security import AUDIENCE, signed_token
from tests.transport.services import TokenEndpoint
from tests.transport.test_kafka import cluster_at, take

IAM = {"security_protocol": "SASL_SSL", "sasl_mechanism": "AWS_MSK_IAM"}


@pytest.fixture
def provider(broker):
    def issue(seconds, form):
        return signed_token(broker.folder, seconds, form.get("audience", AUDIENCE))

    with TokenEndpoint(issue) as endpoint:
        yield endpoint


def signing_in(broker, prefix, settings, timeout_ms=30_000):
    client = {"ssl_cafile": str(broker.folder / "ca.pem"), "bootstrap_timeout_ms": timeout_ms}
    return cluster_at(broker.addresses["OAUTH"], prefix, client=client, oauth=settings)


@pytest.mark.kafka
@pytest.mark.parametrize("seconds", [600, pytest.param(6, marks=pytest.mark.slow)])
def test_tokens_sign_in_and_are_renewed_on_open_connections(broker, prefix, provider, seconds):
    provider.seconds = seconds
    broker.create_topic(f"{prefix}.documents")
    cluster = signing_in(broker, prefix, provider.settings | {"extensions": {"pool": "a-1"}})
    source = KafkaSource(cluster, f"{prefix}.alerts", "earliest")
    with closing(KafkaSink(cluster)) as sink, closing(source.read(None)) as batches:
        sink.send([Outgoing(1, "alerts", "k", b"first")])
        assert take(batches, 1)[0][0].value == b"first"
        expired = time.time() + 2 * seconds
        while seconds < 600 and time.time() < expired:
            next(batches)
        sink.send([Outgoing(2, "alerts", "k", b"second")])
        assert take(batches, 1)[0][0].value == b"second"
    assert (len(provider.requests) == 1) == (seconds == 600)


@pytest.mark.kafka
@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({"client_secret": "hunter2"}, "401: invalid_client Wrong credentials.*see kafka.oauth"),
        ({"audience": "another"}, "invalid_token|audience"),
    ],
)
def test_a_refused_client_or_token_is_explained(broker, provider, caplog, changes, advice):
    cluster = signing_in(broker, "x", provider.settings | changes, timeout_ms=1000)
    with pytest.raises(UnavailableError, match=advice) as raised:
        next(KafkaSource(cluster, "x.documents", "earliest").read(None))
    assert not any(secret in str(raised.value) + caplog.text for secret in ("hunter2", "eyJ"))


def test_a_token_outlasts_an_outage_of_its_provider_but_not_its_own_life(monkeypatch):
    clock = type("Clock", (), {"now": 0, "time": lambda self: self.now})()
    monkeypatch.setattr(oauth, "time", clock)
    with TokenEndpoint(lambda _, form: f"{form['scope']}-{clock.now}", seconds=100) as endpoint:
        tokens = oauth.ClientCredentials(OAuth(**endpoint.settings, scope="read"), "kafka.oauth")

        def token_at(now):
            clock.now = now
            return tokens.token()

        assert [token_at(now) for now in (0, 49, 50)] == ["read-0", "read-0", "read-50"]
        endpoint.failure = 200, b"<html>Sign in</html>"
        assert token_at(149) == "read-50"
        with pytest.raises(UnavailableError, match="holds no access token"):
            token_at(150)
        endpoint.failure = None
        assert token_at(152) == "read-152"


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"client": IAM | {"sasl_mechanism": "OAUTHBEARER"}}, r"needs a \[kafka.oauth\]"),
        ({"client": IAM | {"security_protocol": "SASL_PLAINTEXT"}}, "needs .*SASL_SSL"),
        ({"client": IAM, "oauth": {"token_url": "http://localhost"}}, "signs in with OAUTHBEARER"),
        ({"oauth": {"token_url": "https://a:b@localhost"}}, "credentials in their own settings"),
        ({"oauth": {"token_url": "http://localhost", "ca_file": "none.pem"}}, "oauth.ca_file"),
    ],
)
def test_settings_that_cannot_sign_in_are_refused(settings, advice):
    if "oauth" in settings:
        settings = settings | {
            "oauth": settings["oauth"] | {"client_id": "a", "client_secret": "b"}
        }
    with pytest.raises(ValueError, match=advice):
        Cluster(Kafka(topics={"documents": "posts"}, **settings))


@pytest.fixture
def aws(monkeypatch, tmp_path):
    """Made-up static credentials, and no way to any others."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "BOTO"))]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "none"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "MADEUP")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-1")
    return monkeypatch


@pytest.mark.usefixtures("aws")
def test_the_iam_signature_is_the_one_that_botocore_makes():
    from botocore.auth import SigV4QueryAuth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    options = cluster_at("localhost:9098", "x", client=IAM).options.admin
    mechanism = get_sasl_mechanism(options["sasl_mechanism"])(host="localhost", **options)
    sent = json.loads(mechanism.auth_bytes())
    request = AWSRequest("GET", f"https://localhost/?{urlencode({'Action': sent['action']})}")
    request.context["timestamp"] = sent["x-amz-date"]
    signer = SigV4QueryAuth(Credentials("MADEUP", "made-up"), "kafka-cluster", "eu-west-1", 900)
    signer._modify_request_before_signing(request)
    signed = signer.string_to_sign(request, signer.canonical_request(request))
    assert sent["x-amz-signature"] == signer.signature(signed, request)


@pytest.mark.kafka
@pytest.mark.parametrize(
    ("unset", "advice"),
    [
        ("AWS_DEFAULT_REGION", "region in AWS_DEFAULT_REGION"),
        ("AWS_ACCESS_KEY_ID", "finds no AWS credentials"),
        ("AWS_PROFILE", "sasl_mechanism"),
    ],
)
def test_what_iam_lacks_is_named(broker, aws, unset, advice):
    aws.delenv(unset, raising=False)
    client = IAM | {"ssl_cafile": str(broker.folder / "ca.pem"), "bootstrap_timeout_ms": 1000}
    cluster = cluster_at(broker.addresses["SCRAM"], "x", client=client)
    with pytest.raises((ValueError, UnavailableError), match=advice):
        next(KafkaSource(cluster, "x.documents", "earliest").read(None))


@pytest.mark.kafka
@pytest.mark.parametrize("refused", [False, True])
def test_the_policies_are_compacted_even_where_segments_cannot_be_sized(
    broker, prefix, monkeypatch, caplog, refused
):
    if refused:
        monkeypatch.setitem(creation.SMALL_SEGMENTS, "segment.bytes", "1")
    topics = Kafka(topics={"documents": "posts", "policies": prefix}).topics
    with closing(broker.admin()) as admin:
        assert creation.create_topic(admin, topics, prefix) is None
        admin.wait_for_topics([prefix])
        found = admin.describe_configs([ConfigResource("TOPIC", prefix)], config_filter="all")
    settings = {name: entry["value"] for name, entry in found["topic"][prefix].items()}
    assert settings["cleanup.policy"] == "compact"
    assert int(settings["segment.bytes"]) == (1 << 30 if refused else 52_428_800)
    assert any("segment.bytes" in getattr(each, "answer", "") for each in caplog.records) == refused


@pytest.mark.kafka
def test_a_refusal_to_create_a_topic_quotes_the_broker(broker, prefix):
    broker.create_topic(f"{prefix}.documents")
    broker.create_topic(f"{prefix}_alerts")
    source = KafkaSource(cluster_at(broker.address, prefix), f"{prefix}.documents", "earliest")
    with pytest.raises(ValueError, match=f'broker answers .*".*collides with .*{prefix}_alerts'):
        next(source.read(None))


def test_a_brokers_refusal_of_the_mechanism_is_put_in_words():
    """A real broker hangs up as it sends this answer, and the client often loses it."""
    hint = connecting._with_hint(UnsupportedSaslMechanismError(), IAM)
    assert "does not offer that sasl_mechanism" in hint
