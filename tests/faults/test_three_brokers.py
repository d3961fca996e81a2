"""A cluster of three real brokers, which are restarted in turn or lose a partition's only copy."""

import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from types import SimpleNamespace

import pytest
from kafka import KafkaProducer

from scripts.local_broker import missing_tools, three_brokers
from tests.daemon.synthetic import documents
from tests.split.site import Site, count_to, send, wait_for

pytestmark = [pytest.mark.kafka, pytest.mark.slow]
FORMS = pytest.mark.parametrize("form", ["run", "split"])


@pytest.fixture(scope="module")
def brokers(tmp_path_factory):
    if reason := missing_tools():
        pytest.skip(reason)
    with three_brokers(tmp_path_factory.mktemp("cluster")) as running:
        yield running


@pytest.fixture
def site(brokers, prefix, tmp_path):
    cluster = SimpleNamespace(address=",".join(each.address for each in brokers))
    return Site(cluster, prefix, tmp_path, kafka__start="earliest")


@contextmanager
def working(site, form):
    with ExitStack() as stack:
        view = stack.enter_context(site.daemon(coordinating=form == "split"))
        stack.enter_context(site.screeners(2 * (form == "split")))
        yield view


def wait_for_all_copies(broker):
    with closing(broker.admin()) as admin:
        wait_for(
            lambda: all(
                len(part["isr_nodes"]) == len(part["replica_nodes"]) and part["leader_id"] >= 0
                for topic in admin.describe_topics()
                for part in topic["partitions"]
            ),
            120,
        )


def assert_each_alert_came(site, view, form):
    wait_for(lambda: not view.snapshot().unsent_messages and not view.snapshot().problems)
    alerts = site.read("alerts")
    ids = Counter(alert["id"] for alert in alerts)
    assert len(ids) == len({alert["document_id"] for alert in alerts})
    assert len(ids) == sum(view.snapshot().engine.watches[0].alerts.values()) > 0
    assert form == "run" or len(ids) == len(alerts)


@FORMS
def test_a_rolling_restart_under_load_loses_and_doubles_nothing(brokers, site, form, caplog):
    topic, stopping, sent = f"{site.prefix}.documents", threading.Event(), []
    brokers[0].create_topic(topic, 6)

    def produce():
        with closing(KafkaProducer(bootstrap_servers=site.broker.address)) as producer:
            while not stopping.wait(0.1):
                values = [{"text": each.text} for each in documents(20, seed=len(sent))]
                futures = [producer.send(topic, json.dumps(each).encode()) for each in values]
                sent.extend(future.get(120) for future in futures)

    def count_what_was_sent():
        so_far = len(sent)
        wait_for(lambda: view.snapshot().engine.documents_seen > so_far, 120)

    with working(site, form) as view, ThreadPoolExecutor(1) as thread:
        producing = thread.submit(produce)
        try:
            count_what_was_sent()
            for broker in brokers:
                # The last goes without a word, so that its partitions have no leader for a while.
                broker.kill() if broker is brokers[-1] else broker.stop()
                count_what_was_sent()
                if form == "run" and broker is not brokers[-1]:
                    assert "not working" not in caplog.messages
                broker.start()
                wait_for_all_copies(broker)
        finally:
            stopping.set()
        producing.result()
        count_to(view, len(sent))
        assert_each_alert_came(site, view, form)
    assert not {"the topic was made again", "the broker lost records that were read"} & {
        *caplog.messages
    }


@FORMS
def test_a_partition_without_a_leader_is_named_and_the_others_are_read(brokers, site, form):
    topic, made = f"{site.prefix}.documents", documents(900)
    with closing(brokers[0].admin()) as admin:
        layout = {"assignments": {0: [1], 1: [3]}, "configs": {"min.insync.replicas": "1"}}
        admin.create_topics({topic: layout}, wait_for_metadata=True)
    send(site.broker, topic, made[:300], [0, 1])
    with working(site, form) as view:
        count_to(view, 300)
    send(site.broker, topic, made[300:600], [0, 1])
    brokers[2].stop()
    with working(site, form) as view:
        count_to(view, 450)
        wait_for(lambda: f"partition 1 of {topic}" in view.snapshot().problems.get("documents", ""))
        send(site.broker, topic, made[600:], [0])
        count_to(view, 750)
        brokers[2].start()
        count_to(view, 900)
        assert_each_alert_came(site, view, form)
    wait_for_all_copies(brokers[2])
