"""The machine judge in the real daemon, its commands and its inbox."""

import json
import signal
from contextlib import closing

import pytest
from kafka import KafkaProducer

from benchmarks import end_to_end
from scalstream.daemon.machine import client
from scalstream.store.writer import Store
from scripts.daemon_process import DaemonProcess
from tests.daemon.served import served
from tests.daemon.synthetic import QUERIES, documents, lines
from tests.daemon.test_on_files import append, output, write_config
from tests.faults.commands import command, run_to_the_end, running
from tests.inbox.made import alert, put
from tests.inbox.test_table import act, ids
from tests.machine.mock_endpoint import completion, mock_endpoint
from tests.notifications.receivers import closed_port
from tests.simulation import test_replay

MADE = documents(600)
TRUTH = {each.id: each.topics for each in MADE}


def endpoint_table(url, more=""):
    machine = '[machine]\nshare = 0.3\nreviewers = ["model"]\n'
    return f'{machine}[machine.endpoint]\nurl = "{url}"\nmodel = "mock"\n{more}\n'


def verdict_on(request):
    relevant = request["watch"] in TRUTH[request["document_id"]]
    return {"request_id": request["id"], "verdict": "relevant" if relevant else "not_relevant"}


def test_a_hung_endpoint_holds_nothing_up_and_its_work_is_shown(tmp_path):
    append(tmp_path / "posts.jsonl", lines(MADE))
    with mock_endpoint() as server:
        server.answering.clear()
        server.script.append(completion("I would rather not."))
        table = endpoint_table(server.settings["url"], 'timeout = "1h"\ntokens_per_day = 10_000')
        config = write_config(tmp_path, f'files.follow = true\nestimate_every = "1s"\n{table}')
        with running(config) as daemon:
            daemon.truth = TRUTH
            daemon.wait_for(lambda: server.seen and daemon.get("watches")["documents_seen"] == 600)
            assert daemon.review()
            assert daemon.client.get("/readyz").is_success
            erased = daemon.lease("model", count=9)["requests"][-1]
            daemon.running.view.forget([erased["document_id"]], [])

            server.answering.set()
            daemon.wait_for(lambda: daemon.metrics()["machine_out_of_tokens",])
            daemon.wait_for(
                lambda: not daemon.review() and daemon.watch("cards")["machine"]["compared"]
            )
            daemon.wait_for(
                lambda: daemon.metrics()["machine_tokens_total", "prompt"] == 100 * len(server.seen)
            )
            metrics, status = daemon.metrics(), command(config, "status")
    assert 99 <= len(server.seen) <= 102
    assert erased["text"] not in str([body for _, _, body in server.seen])
    assert metrics["machine_missing_total", "cards"] == 2
    assert metrics["machine_pending", "cards"] > 0
    assert "has used the day's tokens" in status
    assert "Beside people's blind verdicts on" in status
    assert not output(tmp_path, "machine-requests")


def test_a_raised_alert_takes_the_place_of_the_low_one_unless_that_was_acted_on(tmp_path):
    def both(name):
        about = {"text": f"text {name}", "document_id": name}
        low = alert(f"low-{name}", priority="low", **about)
        return low, alert(f"raised-{name}", trigger="machine", **about)

    lows, raised = zip(both("a"), both("b"), strict=True)
    with closing(Store(tmp_path / "state.db")) as store:
        put(
            store,
            [*lows, alert("other", "text a", priority="low", watch="malware", document_id="a")],
        )
        act(store, "low-b", note="looking into it")
        put(store, raised)
        assert sorted(ids(store)) == ["low-b", "other", "raised-a", "raised-b"]
        assert sorted(ids(store, q="text a")) == ["other", "raised-a"]


def test_replay_reads_machine_topics_and_lists_the_questions(tmp_path):
    arguments = test_replay.arguments(tmp_path, MADE, "--machine-share=0.5")
    with pytest.raises(ValueError, match="machine_topics"):
        test_replay.CliRunner().invoke(test_replay.app, arguments, catch_exceptions=False)
    rows = map(json.loads, (tmp_path / "corpus.jsonl").read_text().splitlines())
    marked = [row | {"machine_topics": ["cards"] * row["id"].endswith("7")} for row in rows]
    (tmp_path / "corpus.jsonl").write_text("\n".join(map(json.dumps, marked)))
    assert test_replay.CliRunner().invoke(test_replay.app, arguments).exit_code == 0
    verdicts = output(tmp_path, "machine-verdicts")
    assert 250 < len(verdicts) < 340
    assert {each["watch"] for each in verdicts} == {"cards"}
    assert all((v["verdict"] == "relevant") == v["document_id"].endswith("7") for v in verdicts)


@pytest.mark.slow
def test_a_run_on_a_file_waits_for_a_working_endpoint_and_not_for_a_dead_one(tmp_path, monkeypatch):
    monkeypatch.setattr(client, "_FIRST_PAUSE", 0.05)
    append(tmp_path / "posts.jsonl", lines(MADE))
    with closed_port() as port:
        run_to_the_end(config := write_config(tmp_path, endpoint_table(f"http://127.0.0.1:{port}")))
    assert "it refused the connection" in command(config, "status")
    with mock_endpoint() as server:
        run_to_the_end(write_config(tmp_path, endpoint_table(server.settings["url"])))
    assert len(server.seen) > 100
    assert f"{len(server.seen)} received, 0 waiting" in command(config, "status")


@pytest.mark.slow
def test_your_own_machine_answers_by_file_and_over_http(tmp_path):
    machine = {"share": 0.3, "publish": True, "reviewers": ["model"]}
    with served(tmp_path, machine=machine) as daemon:
        daemon.send(MADE)
        leased = daemon.lease("model", count=5, watch="cards")["requests"]
        labels = [verdict_on(each) | {"reviewer": "model"} for each in leased]
        daemon.post("labels", labels=labels).raise_for_status()
        (for_people,) = daemon.lease("person", count=1)["requests"]
        refused = daemon.post("labels", labels=[verdict_on(for_people) | {"reviewer": "model"}])
        assert refused.status_code == 409

        asked = sum(daemon.watch(name)["machine"]["asked"] for name in QUERIES)
        daemon.wait_for(lambda: len(output(tmp_path, "machine-requests")) == asked)
        answers = map(verdict_on, output(tmp_path, "machine-requests"))
        append(tmp_path / "labels.jsonl", "".join(json.dumps(each) + "\n" for each in answers))
        daemon.wait_for(lambda: not any(daemon.watch(w)["machine"]["pending"] for w in QUERIES))
        watch = daemon.watch("cards")
    assert sum(watch["machine"]["verdicts"].values()) == watch["machine"]["asked"] > 100
    assert watch["labels_received"] == 0


@pytest.mark.slow
@pytest.mark.kafka
def test_your_own_machine_answers_on_kafka_across_a_kill(broker, prefix, tmp_path):
    def send(topic, text):
        with closing(KafkaProducer(bootstrap_servers=broker.address)) as producer:
            for line in text.splitlines():
                producer.send(f"{prefix}.{topic}", line.encode())

    broker.create_topic(f"{prefix}.documents", partitions=1)
    top, queries = "machine = {share = 0.3, publish = true}", {"cards": QUERIES["cards"]}
    config = end_to_end.write_config(tmp_path / "c.toml", broker.address, prefix, queries, top)
    append(config, f'topics.machine_requests = "{prefix}.machine"\nstart = "earliest"\n')
    send("documents", lines(MADE))
    with DaemonProcess(config) as daemon:
        daemon.wait_for(lambda: daemon.metric("documents_total") == len(MADE))
        daemon.wait_for(lambda: daemon.metric("unsent_messages") == 0)
        asked = daemon.metric("machine_requests_total", "cards")
        daemon.stop(signal.SIGKILL)
        requests = end_to_end.read_topic(broker.address, f"{prefix}.machine")
        assert len({request["id"] for request in requests}) == asked > 100
        send("labels", "\n".join(json.dumps(verdict_on(each)) for each in 2 * requests))
        daemon.start()
        daemon.wait_for(lambda: daemon.metric("machine_pending", "cards") == 0)
        assert daemon.metric("machine_missing_total", "cards") == 0
        assert daemon.metric("labels_received_total", "cards") == 0
    assert not end_to_end.read_topic(broker.address, f"{prefix}.dead_letters")
