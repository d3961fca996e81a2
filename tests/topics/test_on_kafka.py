"""Several topics, a registry and a change stream together, in `run` and in the split form."""

import base64
import json
import re
from contextlib import ExitStack, closing, contextmanager

import pytest
from kafka import KafkaProducer
from typer.testing import CliRunner

from scalstream.cli import app
from scalstream.daemon.doctor.broker import check_cluster
from scalstream.daemon.doctor.topics import check_documents, check_registry
from scalstream.engine.state.records import Changes
from scalstream.store.writer import DaemonChanges, Store
from scalstream.transport.kafka.source import KafkaSource
from tests.split.site import Site, count_to, wait_for
from tests.split.test_on_kafka import delete_topic, sample_in
from tests.topics.events import THREAT, encoded, event, post
from tests.topics.serialised import Writer
from tests.transport.services import StandInRegistry
from tests.transport.test_kafka import cluster_at, take

pytestmark = pytest.mark.kafka


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr("scalstream.transport.kafka.cluster.LISTING_SECONDS", 0)
    monkeypatch.setattr("scalstream.transport.kafka.probe.PROBE_SECONDS", 0.3)
    monkeypatch.setattr("scalstream.daemon.maintenance.deletions.SHORTEST_PAUSE_SECONDS", 0)


@pytest.fixture
def send(broker, prefix):
    """To a topic that is made at its first use."""
    made = set()
    with closing(KafkaProducer(bootstrap_servers=broker.address)) as producer:

        def send(name, *values, key=None):
            if (topic := f"{prefix}.{name}") not in made:
                broker.create_topic(topic, 2)
                made.add(topic)
            for sent in [producer.send(topic, encoded(v), encoded(key)) for v in values]:
                sent.get(30)

        yield send


def test_topics_keep_their_places_as_the_setting_changes(broker, prefix, send, tmp_path):
    def read(wanted, count, start="latest"):
        cluster = cluster_at(broker.address, prefix)
        source = KafkaSource(cluster, tuple(f"{prefix}.{name}" for name in wanted), start)
        with closing(source.read(store.cursor("documents", source.name))) as batches:
            records, seen = take(batches, count)
        store.commit(Changes(), DaemonChanges(cursors={"documents": seen[-1].cursor}))
        return sorted(record.value.decode() for record in records)

    send("documents", b"a")
    send("old", b"before it was added")
    with closing(Store(tmp_path / "state.db")) as store:
        assert read(["documents"], 1, "earliest") == ["a"]
        send("documents", b"b")
        assert read(["*"], 1) == ["b"]
        assert store.cursor("documents", "*").topics.keys() == {
            f"{prefix}.documents",
            f"{prefix}.old",
        }
        send("new", b"c")
        send("old", b"d")
        assert read(["*"], 2) == ["c", "d"]
        send("old", b"e")
        assert read(["documents", "new"], 0) == []
        assert read(["old"], 1) == ["e"]


SETTINGS = """\
segments = "_topic"
estimate_every = "1s"
documents.pass_on = "_topic"
documents.by_topic."*.db" = {changes = true, erase_deleted = true, text = "body"}
"""


@pytest.mark.parametrize(
    "split", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["run", "split"]
)
def test_a_pattern_a_registry_that_fails_and_a_change_stream(broker, prefix, send, tmp_path, split):
    def likes(count):
        send(
            "in.db",
            *(event("u", post(7, f"{THREAT} quokka", n)) for n in range(count)),
            key={"id": 7},
        )

    def alerts():
        return sorted((a["document_id"], a["fields"]["_topic"]) for a in site.read("alerts"))

    @contextmanager
    def running():
        with ExitStack() as stack:
            view = stack.enter_context(site.daemon(coordinating=split))
            (screener,) = stack.enter_context(site.screeners()) if split else [None]
            yield (
                view,
                lambda: (
                    screener.status().problem
                    if split
                    else view.snapshot().problems.get("documents")
                ),
            )

    with StandInRegistry() as registry:
        given = {"kafka__topics__documents": f"{prefix}.in.*", "kafka__start": "earliest"}
        site = Site(broker, prefix, tmp_path, SETTINGS, kafka__registry__url=registry.url, **given)
        writer = Writer(registry.url, f"{prefix}.in.avro")
        fillers = [{"id": n, "text": f"the weather on day {n} was mild"} for n in range(100, 200)]
        send(
            "in.avro", *(writer.avro(each).value for each in [*fillers, {"id": 1, "text": THREAT}])
        )
        likes(6)
        with running() as (view, problem):
            count_to(view, 102)
            # A topic appears, with a schema that cannot be had.
            value = writer.protobuf("forum.Thread.Post", id=2, text=f"{THREAT} now").value
            registry.failure = 503, b""
            send("in.proto", value)
            wait_for(lambda: "schema registry" in (problem() or ""))
            asked = len(registry.requests)
            wait_for(lambda: len(registry.requests) > asked)
            assert "schema registry" in problem()
            registry.failure = None
            count_to(view, 103)
        likes(2)
        with running() as (view, _):
            wait_for(lambda: view.snapshot().changes.get("unchanged") == 7)
            count_to(view, 103)
            db = f"{prefix}.in.db"
            expected = {("1", f"{prefix}.in.avro"), ("2", f"{prefix}.in.proto"), (f"{db}:7", db)}
            wait_for(lambda: expected <= set(alerts()))
            assert alerts().count((f"{db}:7", db)) == 1
            send("in.db", event("d", before={"id": 7}), None, key={"id": 7})
            files = [
                site.config().state.with_name(f"{site.config().state.name}{end}")
                for end in ("", "-wal")
            ]
            wait_for(lambda: not any(b"quokka" in path.read_bytes() for path in files))
            assert view.snapshot().dead_letters["documents"] == {}


def test_doctor_and_preview_read_each_topic(broker, prefix, send, tmp_path):
    def findings(**overrides):
        config = site.config(**overrides)
        checks = (check_cluster, check_registry, check_documents)
        found = (each for check in checks for each in check(config))
        return "\n".join(f"{level} {text.replace(prefix, 'x')}" for level, text in found)

    wanted = json.dumps([f"{prefix}.in.*", f"{prefix}.none.*"])
    site = Site(
        broker,
        prefix,
        tmp_path,
        'documents.text = "text|after.body"',
        kafka__topics__documents=wanted,
    )
    with StandInRegistry() as registry:
        send("in.avro", Writer(registry.url).avro({"id": 1, "text": THREAT}).value)
        send("in.db", event("c", post(7)), key={"id": 7})
        without = findings()
        assert "warning No topic matches x.none.* yet" in without
        assert "problem x.in.avro: 1 of 1 would be dead letters" in without
        assert "[kafka.registry]" in without
        assert "warning x.in.db: The records are a change stream" in without
        found = findings(kafka__registry__url=registry.url, documents__changes=True)
        assert "ok x.in.avro: 1 of 1 sampled records are usable" in found
        assert "problem" not in found
        # A field need only be in one of the topics.
        fields = {"segments": '["_topic", "op", "nowhere"]', "kafka__registry__url": registry.url}
        assert re.findall("a value at '(.*)'", findings(**fields)) == ["nowhere"]
        given = {"KAFKA__REGISTRY__URL": registry.url, "KAFKA__TOPICS__DOCUMENTS": wanted}
        given["DOCUMENTS__BY_TOPIC"] = '{"*.db" = {changes = true}}'
        variables = {f"SCALSTREAM_{name}": value for name, value in given.items()}
        shown = CliRunner().invoke(app, ["preview", "-c", str(site.path)], env=variables).stdout
    assert list(map(json.loads, shown.splitlines())) == [
        {"id": "1", "text": THREAT},
        {"id": f"{prefix}.in.db:7", "text": THREAT},
    ]


def test_screeners_count_each_document_of_a_record_once(broker, prefix, send, tmp_path):
    def page(name):
        items = [{"id": f"{name}{n}", "text": f"{THREAT} {name} {n}"} for n in range(20)]
        return {"room": name, "data": [*items, {"text": ""}, {"other": name}]}

    layout = 'documents = {each = "data", pass_on = "$.room"}'
    given = {"kafka__topics__documents": f"{prefix}.pages", "kafka__start": "earliest"}
    site = Site(broker, prefix, tmp_path, layout, **given)
    send("pages", page("a"), page("b"))
    with site.screeners(), site.daemon() as view:
        count_to(view, 40)
    send("pages", page("c"))
    with site.daemon(coordinating=False) as view:
        count_to(view, 60)
    sample = sample_in(site.config().state)[1]
    assert len(dict(sample)) == len({key for _, key in sample}) == 60
    letters = [base64.b64decode(each["value_base64"]) for each in site.read("dead_letters")]
    assert sorted(json.loads(letter)["room"] for letter in letters) == ["a", "b", "c"]
    assert not any(THREAT.encode() in letter for letter in letters)


@pytest.mark.slow
def test_topics_go_and_come_back_under_screeners_and_under_run(broker, prefix, send, tmp_path):
    def posts(name, count):
        send(name, *({"text": f"{THREAT} {name} {n}"} for n in range(count)))

    given = {"kafka__topics__documents": f"{prefix}.in.*", "kafka__start": "earliest"}
    site, total = Site(broker, prefix, tmp_path, **given), 10
    posts("in.kept", 10)
    with site.screeners(2):
        for split in (True, False):
            name = f"in.{split}"
            with site.daemon(coordinating=split) as view:
                posts(name, 5)
                count_to(view, total + 5)
                delete_topic(broker, f"{prefix}.{name}")
                posts("in.kept", 3)
                count_to(view, total + 8)
                wait_for(lambda: view.snapshot().lag["documents"] == 0)
                broker.create_topic(f"{prefix}.{name}", 2)
                posts(name, 7)
                count_to(view, total := total + 15)
            posts("in.kept", 2)
            total += 2
