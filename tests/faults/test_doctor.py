import json
import socket
from contextlib import closing

import pytest
from kafka import KafkaProducer
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType

from benchmarks import end_to_end
from scalstream.daemon.doctor.checkup import examine
from scalstream.store.writer import Store
from scripts.local_broker import free_port
from tests.daemon.synthetic import QUERIES, documents, lines
from tests.daemon.test_on_files import write_config
from tests.faults.commands import command
from tests.transport.secured import client_settings

NESTED = {"uuid": "0" * 64, "post": {"title": "a b", "parts": [{"body": "private words " * 3}]}}


def findings(config, level):
    return "\n".join(finding.text for _, finding in examine(config) if finding.level == level)


def kafka_config(folder, address, prefix, client):
    path = end_to_end.write_config(folder / "c.toml", address, prefix, QUERIES, "")
    with path.open("a") as file:
        file.writelines(f"client.{name} = {json.dumps(value)}\n" for name, value in client.items())
    return path


def test_a_sound_installation_passes_and_is_left_as_it_was(tmp_path):
    (tmp_path / "posts.jsonl").write_text(lines(documents(300)))
    config = write_config(tmp_path)
    before = set(tmp_path.iterdir())
    report = command(config, "doctor")
    assert "200 of 200 sampled records are usable" in report
    assert "Problems: 0." in report
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize(
    ("record", "top", "advice"),
    [
        (json.dumps(NESTED), 'documents.text = "text"', 'documents.text = "post.parts.body"'),
        ("private words", "", 'documents.format = "text"'),
        ("\0\0\0\0\x07private", "", "Avro or Protobuf"),
        ('{"text": "a"}', "windw = 5", "did you mean window"),
        ('{"text": "a"}', 'secret = {env = "UNSET_SECRET"}', "UNSET_SECRET"),
        ('{"text": "a"}', 'files.output = "posts.jsonl/out"', "files.output"),
    ],
)
def test_a_problem_comes_with_its_fix(tmp_path, record, top, advice):
    (tmp_path / "posts.jsonl").write_text(f"{record}\n" * 5)
    report = command(write_config(tmp_path, top), "doctor", exit_code=1)
    assert any(line.startswith("PROBLEM") and advice in line for line in report.splitlines())
    assert "private" not in report


def test_several_troubles_of_the_machine_are_all_found(tmp_path, monkeypatch):
    (tmp_path / "posts.jsonl").write_text('{"id": 1, "text": "a"}\n' * 5)
    with closing(Store(tmp_path / "scalstream.db")) as store:
        store.secret(None)
    config = write_config(tmp_path, 'secret = "sixteen characters"\ndocuments.pass_on = "url"')
    config.chmod(0o644)
    monkeypatch.setattr("scalstream.daemon.doctor.machine._LEAST_FREE_BYTES", 1 << 60)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = f"port = {taken.getsockname()[1]}"
        config.write_text(config.read_text().replace("port = 0", port))
        problems, warnings = findings(config, "problem"), findings(config, "warning")
    assert all(part in problems for part in ("another secret", "Make room", "http.port"))
    assert all(part in warnings for part in ("holds a secret", "'url'", "share 1 ids"))
    assert "sixteen" not in problems + warnings


def test_fields_that_no_record_has_or_that_hold_the_wrong_thing(tmp_path):
    record = {
        "id": 1,
        "text": "private",
        "lang": "private",
        "views": "private",
        "flag": False,
        "n": 3,
    }
    (tmp_path / "posts.jsonl").write_text(f"{json.dumps(record)}\n")
    rules = [f'{{name = "{path}?", field = "{path}", at_least = 1}}' for path in ("n", "views")]
    rules += [f'{{name = "{path}?", field = "{path}"}}' for path in ("flag", "flg")]
    watches = {
        "rules": f"rules = [{', '.join(rules)}]",
        "path": 'only.language = "de"',
        "value": 'only.lang = "de"',
        "topic": 'only._topic = "posts.jsonl"',
    }
    config = write_config(tmp_path, 'segments = ["lang", "chanel", "_topic"]\nweight = "views"')
    with config.open("a") as file:
        for name, setting in watches.items():
            file.write(f'\n[[watches]]\nname = "{name}"\nquery = "cards"\n{setting}\n')
    warnings = findings(config, "warning").splitlines()
    assert [line.removeprefix("No sampled record ") for line in warnings] == [
        "has a value at 'chanel'. See segments.",
        "has a usable weight above 0 at 'views'.",
        "has a number at 'views'. See the rule 'views?' of the watch 'rules'.",
        "has a value at 'flg'. See the rule 'flg?' of the watch 'rules'.",
        "has a value at 'language'. See `only` of the watch 'path'.",
        "fits `only` of the watch 'value', so it would alert on none of them.",
    ]


def test_a_broker_that_is_down(tmp_path):
    config = kafka_config(tmp_path, f"127.0.0.1:{free_port()}", "x", {"bootstrap_timeout_ms": 500})
    assert "is the broker running" in findings(config, "problem")


@pytest.mark.kafka
def test_rights_topics_and_records_on_a_real_broker(broker, prefix, tmp_path):
    broker.create_topic(f"{prefix}.documents", 2, **{"retention.ms": "3600000"})
    broker.create_topic(f"{prefix}.alerts")
    broker.create_topic(f"{prefix}.estimates", **{"max.message.bytes": "1000"})
    with closing(KafkaProducer(bootstrap_servers=broker.address)) as producer:
        for _ in range(30):
            producer.send(f"{prefix}.documents", json.dumps(NESTED).encode())
    rights = [
        ACL(
            user, "*", operation, ACLPermissionType.ALLOW, ResourcePattern(ResourceType.TOPIC, name)
        )
        for user, operation, name in [
            ("User:limited", ACLOperation.READ, f"{prefix}.alerts"),
            ("User:scalstream", ACLOperation.ALL, f"{prefix}.labels"),
        ]
    ]
    client = client_settings(broker, "SCRAM", "limited")
    config = kafka_config(tmp_path, broker.addresses["SCRAM"], prefix, client)
    with closing(broker.admin()) as admin:
        assert not admin.create_acls(rights)["failed"]
        broker.create_topic(f"{prefix}.later")  # once it is seen, so are the rights before it
        report = command(config, "doctor", exit_code=1)
        assert f"{prefix}.dead_letters" not in admin.list_topics()
    for expected in (
        f"needs the WRITE permission on the topic {prefix}.alerts",
        f"needs the READ permission on the topic {prefix}.labels",
        f"{prefix}.dead_letters will be created",
        "Raise its retention.ms",
        "Raise its max.message.bytes",
        "30 of 30 would be dead letters",
        '"post.parts.body"',
        "Problems: 3.",
    ):
        assert expected in report
    assert client["sasl_plain_password"] not in report
