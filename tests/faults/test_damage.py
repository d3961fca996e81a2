"""Records and batches that cannot be read, on a real broker, for every reader of Kafka."""

import json
from contextlib import ExitStack, closing

import pytest
from kafka import KafkaProducer

from tests.daemon.synthetic import documents
from tests.faults.commands import command
from tests.split.site import Site, count_to, send, wait_for
from tests.transport.test_batches import RawKey

pytestmark = pytest.mark.kafka

MARK = b"a byte of this changes on the disk"


def spoil(broker, topic):
    """Offsets 0 to 2 of partition 0: a bad header, a damaged batch and an oversized one."""
    options = {"bootstrap_servers": broker.address, "max_request_size": 80 << 20}
    with closing(KafkaProducer(**options)) as producer:
        value = json.dumps({"id": "odd", "text": "stolen card dumps"}).encode()
        producer.send(topic, value, partition=0, headers=[(RawKey(), b"")]).get(30)
        producer.send(topic, MARK, partition=0).get(30)
    with closing(KafkaProducer(compression_type="zstd", **options)) as producer:
        producer.send(topic, bytes(65 << 20), partition=0).get(60)
    (segment,) = (broker.folder / "data" / f"{topic}-0").glob("*.log")
    with segment.open("r+b") as file:
        file.seek(file.read().index(MARK))
        file.write(b"A")


@pytest.mark.parametrize("form", ["run", "split"])
def test_damage_is_named_and_set_aside_and_reading_goes_on(broker, prefix, tmp_path, form):
    top = "documents.stop_after_rejects = 1"
    site = Site(broker, prefix, tmp_path, top, kafka__start="earliest")
    topics = [f"{prefix}.documents"] + [f"{prefix}.labels"] * (form == "run")
    for topic in topics:
        broker.create_topic(topic, 2)
        spoil(broker, topic)
    send(broker, topics[0], documents(100), [0, 1])
    with ExitStack() as stack:
        view = stack.enter_context(site.daemon(coordinating=form == "split"))
        stack.enter_context(site.screeners(form == "split"))
        count_to(view, 100)
        wait_for(lambda: len(site.read("dead_letters")) == 3 * len(topics))
        wait_for(lambda: not view.snapshot().problems)
    letters = [(*each["origin"].values(), each["reason"]) for each in site.read("dead_letters")]
    reasons = "damaged_header", "damaged_batch", "oversized_batch"
    assert sorted(letters) == [(t, 0, at, why) for t in topics for at, why in enumerate(reasons)]

    report = command(site.path, "doctor")
    assert "Offset 1 of partition 0 would be a dead letter" in report
    assert "100 of 100 sampled records are usable" in report
    assert (f"{prefix}.policies can be read" in report) == (form == "split")
    if form == "run":
        assert command(site.path, "preview").count('"text"') == 100
        command(site.path, "dead-letters", "replay")
        with site.daemon(coordinating=False) as view:
            count_to(view, 101)


def test_doctor_judges_the_split_forms_topics_once_one_exists(broker, prefix, tmp_path):
    site = Site(broker, prefix, tmp_path)
    site.path.write_text(site.path.read_text() + "create_topics = false\n")
    broker.create_topic(f"{prefix}.documents")
    missing = f"The topic {prefix}.digests is missing"

    def report():
        return " ".join(command(site.path, "doctor", exit_code=1).split())

    assert f"ok kafka Only for `coordinate`: {missing}" in report()
    broker.create_topic(f"{prefix}.policies")
    later = report()
    assert f"PROBLEM kafka {missing}" in later
    assert "Set its cleanup.policy to compact" in later
