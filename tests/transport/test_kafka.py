import os
import threading
import time
from contextlib import closing, suppress
from datetime import timedelta
from itertools import islice

import pytest
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.partitioner.default import murmur2

from benchmarks.end_to_end import TOPICS, read_topic
from scalstream.config.daemon import Kafka
from scalstream.store.rows import Outgoing
from scalstream.transport.kafka import progress
from scalstream.transport.kafka.cluster import Cluster
from scalstream.transport.kafka.sink import KafkaSink
from scalstream.transport.kafka.source import KafkaSource
from scalstream.transport.ports import ThrottledError, UnavailableError
from scripts.local_broker import free_port
from tests.split.site import wait_for

pytestmark = pytest.mark.kafka


def cluster_at(address, prefix, **settings):
    topics = {name: f"{prefix}.{name}" for name in TOPICS}
    return Cluster(Kafka(bootstrap_servers=address, topics=topics, group=prefix, **settings))


@pytest.fixture
def topic(broker, prefix):
    # Or the broker may delete a record with an old timestamp before it is read.
    broker.create_topic(f"{prefix}.documents", partitions=2, **{"retention.ms": "-1"})
    return f"{prefix}.documents"


@pytest.fixture
def cluster(broker, prefix, topic):
    return cluster_at(broker.address, prefix)


@pytest.fixture
def produce(broker, topic):
    def send(values, partition=0, timestamp_ms=None, **options):
        with closing(KafkaProducer(bootstrap_servers=broker.address, **options)) as producer:
            for value in values:
                producer.send(topic, value, partition=partition, timestamp_ms=timestamp_ms).get(30)

    return send


def take(batches, count):
    """Records until there are `count` and no lag, and the batches that held them."""
    records, seen = [], []
    for _, batch in zip(range(200), batches, strict=False):
        records += batch.records
        seen.append(batch)
        if len(records) >= count and not batch.lag:
            return records, seen
    raise AssertionError(f"only {len(records)} of {count} records came")


def read(source, cursor, count):
    with closing(source.read(cursor)) as batches:
        records, seen = take(batches, count)
        source.acknowledge(seen[-1].cursor)
    return [record.value for record in records], seen[-1].cursor


def test_resumes_from_the_cursor_and_shows_it_to_kafkas_own_tool(broker, cluster, topic, produce):
    produce([b"a", b"b"])
    source = KafkaSource(cluster, topic, "earliest")
    values, cursor = read(source, None, 2)
    assert values == [b"a", b"b"]
    produce([b"c"], partition=1)
    group = cluster.config.group
    with closing(source.read(cursor)) as batches, closing(broker.admin()) as admin:
        assert [record.value for record in take(batches, 1)[0]] == [b"c"]
        wait_for(lambda: len(admin.list_group_offsets(group)[group]) == 2)
        committed = admin.list_group_offsets(group)[group]
    assert committed[TopicPartition(topic, 0)].offset == 2
    tool = "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand"
    table = broker.tool(tool, "--bootstrap-server", broker.address, "--describe", "--group", group)
    assert [topic, "1", "0", "1", "1"] in [line.split()[1:6] for line in table.splitlines()]


def test_a_first_start_takes_one_window_of_history(cluster, topic, produce):
    produce([b"old"], timestamp_ms=int((time.time() - 7200) * 1000))
    produce([b"a", b"b", b"c"])
    values, cursor = read(KafkaSource(cluster, topic, "history", timedelta(hours=1)), None, 3)
    assert (values, cursor.history_until) == ([b"a", b"b", b"c"], {0: 4, 1: 0})
    assert read(KafkaSource(cluster, topic, "history", 2), None, 2)[0] == [b"b", b"c"]


def test_latest_is_fixed_at_the_first_start(cluster, topic, produce):
    produce([b"before"])
    source = KafkaSource(cluster, topic, "latest")
    _, cursor = read(source, None, 0)
    produce([b"after"])
    assert read(source, cursor, 1)[0] == [b"after"]


def test_reads_every_codec_and_no_aborted_record(broker, cluster, topic, produce):
    codecs = ["gzip", "snappy", "lz4", "zstd"]
    for codec in codecs:
        produce([codec.encode() * 100], compression_type=codec)
    with closing(KafkaProducer(bootstrap_servers=broker.address, transactional_id=topic)) as sender:
        sender.init_transactions()
        for value, end in ((b"yes", sender.commit_transaction), (b"no", sender.abort_transaction)):
            sender.begin_transaction()
            sender.send(topic, value, partition=0).get(30)
            end()
    values, _ = read(KafkaSource(cluster, topic, "earliest"), None, 5)
    assert values == [*(codec.encode() * 100 for codec in codecs), b"yes"]


def test_odd_timestamps_become_the_time_of_receipt(cluster, topic, produce):
    before = time.time()
    produce([b"1970"], timestamp_ms=1_700_000_000)
    produce([b"future"], timestamp_ms=int((before + 1800) * 1000))
    with closing(KafkaSource(cluster, topic, "earliest").read(None)) as batches:
        records, seen = take(batches, 2)
    assert all(before <= record.time <= time.time() for record in records)
    assert seen[0].watermark is None


def test_the_watermark_follows_the_slowest_busy_partition(cluster, topic, produce):
    produce([b"slow"], partition=0, timestamp_ms=1_600_000_000_000)
    produce([b"fast"], partition=1, timestamp_ms=1_700_000_000_000)
    with closing(KafkaSource(cluster, topic, "earliest").read(None)) as batches:
        assert take(batches, 2)[1][-1].watermark == 1_600_000_000


def test_an_added_partition_is_read_from_its_start(broker, cluster, topic, produce):
    with closing(KafkaSource(cluster, topic, "latest").read(None)) as batches:
        next(batches)
        with closing(broker.admin()) as admin:
            admin.create_partitions({topic: 3})
            admin.wait_for_topics([topic])
        produce([b"new"], partition=2)
        records, _ = take(batches, 1)
    assert [(record.partition, record.value) for record in records] == [(2, b"new")]


def test_a_topic_made_again_is_a_new_epoch(broker, cluster, topic, produce):
    produce([b"a"])
    source = KafkaSource(cluster, topic, "earliest")
    _, cursor = read(source, None, 1)
    with closing(broker.admin()) as admin:
        admin.delete_topics([topic])
    broker.create_topic(topic, partitions=2)
    produce([b"b", b"c"])
    values, later = read(source, cursor, 2)
    assert (values, later.epoch) == ([b"b", b"c"], cursor.epoch + 1)


def test_offsets_lost_to_retention_are_counted(broker, cluster, topic, produce):
    produce([b"a"])
    source = KafkaSource(cluster, topic, "earliest")
    _, cursor = read(source, None, 1)
    produce([b"lost", b"lost", b"kept"])
    with closing(broker.admin()) as admin:
        admin.delete_records({TopicPartition(topic, 0): 3})
    with closing(source.read(cursor)) as batches:
        records, seen = take(batches, 1)
    assert [record.value for record in records] == [b"kept"]
    assert sum(batch.skipped for batch in seen) == 2


def test_missing_topics_are_named(broker, prefix, topic):
    strict = cluster_at(broker.address, prefix, create_topics=False)
    with pytest.raises(ValueError, match=rf"missing: {prefix}\.alerts, .*{prefix}\.labels"):
        next(KafkaSource(strict, topic, "earliest").read(None))
    with pytest.raises(ValueError, match=r"typo\.documents is missing"):
        next(KafkaSource(cluster_at(broker.address, "typo"), topic, "earliest").read(None))


def test_a_refused_send_is_reported_and_repeats_nothing_else(broker, cluster, prefix):
    broker.create_topic(f"{prefix}.alerts", **{"max.message.bytes": "200"})
    messages = [Outgoing(1, "estimates", "k", b"{}"), Outgoing(2, "alerts", "k", b"0" * 1000)]
    with closing(KafkaSink(cluster)) as sink:
        for _ in range(2):
            with pytest.raises(UnavailableError, match=f"cannot write to {prefix}.alerts"):
                sink.send(messages)
    assert read_topic(broker.address, f"{prefix}.estimates") == [{}]


def test_a_broker_that_is_down_raises_and_leaks_no_thread():
    down = cluster_at(f"127.0.0.1:{free_port()}", "x", client={"bootstrap_timeout_ms": 200})
    before = set(threading.enumerate())
    with pytest.raises(UnavailableError, match=r"Kafka at 127\.0\.0\.1"):
        next(KafkaSource(down, "x.documents", "earliest").read(None))
    assert not [t for t in set(threading.enumerate()) - before if t.name.startswith("kafka-io")]


@pytest.mark.parametrize("codec", [None, "lz4"])
def test_bulk_sends_are_as_kafka_pythons_own_and_split_if_too_large(broker, prefix, topic, codec):
    broker.create_topic(f"{prefix}.alerts", partitions=3, **{"max.message.bytes": "30000"})
    cluster = cluster_at(
        broker.address, prefix, producer={"compression_type": codec} if codec else {}
    )
    sent = [Outgoing(n, "alerts", "é" * (n % 70), os.urandom(n % 300)) for n in range(2000)]
    with closing(KafkaSink(cluster)) as sink:
        sink.send(sent)
    with closing(KafkaConsumer(bootstrap_servers=broker.address)) as consumer:
        consumer.assign([TopicPartition(f"{prefix}.alerts", n) for n in range(3)])
        consumer.seek_to_beginning()
        found = list(islice(consumer, len(sent)))
    for number in range(3):
        assert [(r.key.decode(), r.value) for r in found if r.partition == number] == [
            (m.key, m.body) for m in sent if (murmur2(m.key.encode()) & 0x7FFFFFFF) % 3 == number
        ]


def test_a_list_that_comes_back_short_is_no_new_topic(cluster, topic, produce, monkeypatch):
    produce([b"a"], partition=1)
    source, find = KafkaSource(cluster, topic, "earliest"), cluster.find
    _, cursor = read(source, None, 1)

    def short(*arguments):
        own = find(*arguments)[topic]
        return {topic: own._replace(partitions=frozenset([0]), leaders={0: own.leaders[0]})}

    monkeypatch.setattr(cluster, "find", short)
    produce([b"b"], partition=0)
    values, later = read(source, cursor, 1)
    assert (values, later.epoch, later.offsets) == ([b"b"], cursor.epoch, {0: 1, 1: 1})


def read_with_a_damaged_length(broker, cluster, topic, produce, first_byte):
    """The reader resumes just at the damaged batch, which the broker cannot find."""
    produce([b"a"])
    _, cursor = read(KafkaSource(cluster, topic, "earliest"), None, 1)
    produce([b"b"])
    produce([b"other"], partition=1)
    (segment,) = (broker.folder / "data" / f"{topic}-0").glob("*.log")
    with segment.open("r+b") as file:
        file.seek(segment.stat().st_size // 2 + 8)
        file.write(first_byte)
    seen = []
    with closing(KafkaSource(cluster, topic, "earliest").read(cursor)) as batches:
        for batch in islice(batches, 200):
            seen.append(batch)
            is_over = "offset 1 " in (batch.problem or "") or not batch.lag
            if is_over and sum(len(each.records) for each in seen) == 1:
                return seen
    raise AssertionError("reading has stalled without a word")


@pytest.mark.parametrize(("at", "byte"), [(8, b"\x7f"), (8, b"\xff"), (7, b"\0"), (7, b"\3")])
def test_a_damaged_length_or_first_offset_amid_a_fetch_costs_nothing(
    broker, cluster, topic, produce, at, byte
):
    values = [b"a", b"b", b"c", b"d", b"e"]
    for value in values:
        produce([value])
    (segment,) = (broker.folder / "data" / f"{topic}-0").glob("*.log")
    with segment.open("r+b") as file:
        file.seek(segment.stat().st_size // 5 + at)
        file.write(byte)
    found, cursor = read(KafkaSource(cluster, topic, "earliest"), None, 5)
    assert (found, cursor.offsets[0]) == (values, 5)


def test_an_offset_that_the_broker_refuses_is_set_aside(broker, cluster, topic, produce):
    seen = read_with_a_damaged_length(broker, cluster, topic, produce, b"\xff")
    assert [(r.offset, r.problem[0]) for b in seen for r in b.damaged] == [(1, "damaged_batch")]


def test_a_partition_that_gives_nothing_is_named(broker, cluster, topic, produce, monkeypatch):
    monkeypatch.setattr(progress, "STALLED_SECONDS", 0)
    monkeypatch.setattr(progress, "STALLED_POLLS", 2)
    seen = read_with_a_damaged_length(broker, cluster, topic, produce, b"\x7f")
    assert f"nothing from offset 1 of partition 0 of {topic}" in seen[-1].problem


@pytest.mark.slow
def test_a_quota_is_no_outage(broker, prefix, topic, produce, caplog):
    produce([os.urandom(100_000) for _ in range(6)])
    client = {"client_id": prefix, "max_partition_fetch_bytes": 200_000}
    client |= {"request_timeout_ms": 2000, "delivery_timeout_ms": 3000}
    cluster = cluster_at(broker.address, prefix, client=client)
    broker.tool(
        *("org.apache.kafka.tools.ConfigCommand", "--bootstrap-server", broker.address, "--alter"),
        *("--entity-type", "clients", "--entity-name", prefix),
        *("--add-config", "consumer_byte_rate=20000,producer_byte_rate=20000"),
    )
    with closing(KafkaSource(cluster, topic, "earliest").read(None)) as batches:
        records, seen = take(batches, 6)
    assert (len(records), {batch.problem for batch in seen}) == (6, {None})
    assert "slows our reading" in caplog.text

    messages = [Outgoing(n, "alerts", "k", b'"%s"' % (b"%d" % n * 100_000)) for n in range(6)]
    with closing(KafkaSink(cluster)) as sink:
        for _ in range(20):
            with suppress(ThrottledError):
                sink.send(messages)
                break
    assert "slows our writing" in caplog.text
    assert len(set(read_topic(broker.address, f"{prefix}.alerts"))) == 6
