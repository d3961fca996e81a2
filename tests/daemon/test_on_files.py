"""The real daemon in its own process, with files standing in for Kafka."""

import base64
import json
import os
import signal
import subprocess

import jsonschema
import pytest

from scripts.daemon_process import COMMAND, DaemonProcess
from scripts.reference import ROOT
from tests.daemon.synthetic import QUERIES, documents, lines
from tests.faults.commands import command


def write_config(folder, top="", documents="posts.jsonl", watches=("cards",)):
    tables = "".join(f'[[watches]]\nname = "{w}"\nquery = "{QUERIES[w]}"\n' for w in watches)
    (folder / "scalstream.toml").write_text(
        f'window = 2000\nbudget.label_share = 0.1\nhttp.port = 0\nfiles.documents = "{documents}"\n'
        f'log.level = "debug"\n{top}\n{tables}'
    )
    return folder / "scalstream.toml"


def scalstream(folder, *arguments, stdin=""):
    command = [*COMMAND, *arguments]
    return subprocess.run(
        command, cwd=folder, input=stdin, capture_output=True, text=True, timeout=180
    )


def output(folder, name):
    path = folder / "out" / f"{name}.jsonl"
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def test_a_file_is_read_once_and_labels_are_taken_on_the_next_run(tmp_path):
    made = documents(1500)
    write_config(tmp_path)
    (tmp_path / "posts.jsonl").write_text("private words\n" + lines(made))
    first = scalstream(tmp_path, "run")
    assert first.returncode == 0, first.stderr
    assert "private" not in first.stderr
    assert "word1" not in first.stderr

    relevant = {each.id for each in made if "cards" in each.topics}
    requests = output(tmp_path, "label-requests")
    for request in [*requests, requests[0], {"id": "unknown", "document_id": ""}]:
        verdict = "relevant" if request["document_id"] in relevant else "not_relevant"
        label = {"request_id": request["id"], "verdict": verdict}
        append(tmp_path / "labels.jsonl", json.dumps(label) + "\n")
    append(tmp_path / "posts.jsonl", lines(documents(500, seed=1)))
    second = scalstream(tmp_path, "run")
    assert second.returncode == 0, second.stderr

    status = json.loads(scalstream(tmp_path, "status", "--json").stdout)
    assert (status["running"], status["documents_seen"]) == (False, 2000)
    assert status["watches"][0]["labels_received"] == len(requests)
    assert "2,000 documents read" in scalstream(tmp_path, "status").stdout
    assert "not running" in scalstream(tmp_path, "audit").stderr
    assert output(tmp_path, "estimates")[-1]["documents_seen"] == 2000
    document, label = output(tmp_path, "dead-letters")
    assert base64.b64decode(document["value_base64"]) == b"private words"
    assert (label["kind"], label["origin"]["offset"]) == ("label", len(requests) + 1)
    for name in ("alert", "label-request", "estimate", "dead-letter"):
        schema = json.loads((ROOT / "schemas" / f"{name}.json").read_text())
        jsonschema.validate(output(tmp_path, f"{name}s")[-1], schema)


@pytest.mark.slow
def test_plain_text_on_standard_input(tmp_path):
    write_config(tmp_path, 'documents.format = "text"', documents="-")
    texts = [each.text for each in documents(300)]
    assert scalstream(tmp_path, "run", stdin="\n".join(texts)).returncode == 0
    assert output(tmp_path, "estimates")[-1]["documents_seen"] == 300
    assert output(tmp_path, "label-requests")[0]["text"] in texts


@pytest.mark.slow
def test_a_wrong_path_stops_the_run_and_loses_nothing(tmp_path):
    (tmp_path / "posts.jsonl").write_text('{"said": "stolen cards"}\n' * 1200)
    write_config(tmp_path)
    refused = scalstream(tmp_path, "run")
    assert refused.returncode == 1
    assert "documents.text" in refused.stderr.splitlines()[-1]
    write_config(tmp_path, 'documents.text = "said"')
    assert scalstream(tmp_path, "run").returncode == 0
    assert json.loads(scalstream(tmp_path, "status", "--json").stdout)["documents_seen"] == 1200


@pytest.mark.slow
def test_signals(tmp_path):
    follow = "files.follow = true"
    (tmp_path / "posts.jsonl").write_text(lines(documents(500)))
    with DaemonProcess(write_config(tmp_path, follow)) as daemon:
        daemon.wait_for(lambda: daemon.metric("documents_total") == 500)
        assert "another scalstream" in scalstream(tmp_path, "run").stderr

        added = {"name": "added", "query": "botnet", "paused": True}
        daemon.request("POST", "/api/v1/watches", json=added).raise_for_status()
        daemon.config.write_text("not TOML")
        daemon.process.send_signal(signal.SIGHUP)
        daemon.wait_for(lambda: daemon.events("the config is invalid, so the running one is kept"))
        write_config(tmp_path, follow, watches=["malware"])
        daemon.process.send_signal(signal.SIGHUP)
        daemon.wait_for(lambda: ("labels_pending", "malware") in daemon.metrics())
        assert not [key for key in daemon.metrics() if "cards" in key]
        assert daemon.metric("watch_phase", "paused", "added") == 1

        os.kill(daemon.events("started the worker process")[0]["pid"], signal.SIGKILL)
        assert "Started an audit" in scalstream(tmp_path, "audit", "malware").stdout
        daemon.wait_for(lambda: daemon.metric("audit_labels_pending", "malware") > 0)
        assert daemon.metric("worker_restarts_total") == 1

        append(tmp_path / "posts.jsonl", lines(documents(500, seed=1)))
        lease = daemon.request("POST", "/api/v1/review/leases", json={"reviewer": "a"}).json()
        label = {"request_id": lease["requests"][0]["id"], "verdict": "relevant"}
        daemon.request("POST", "/api/v1/labels", json={"labels": [label]}).raise_for_status()
        daemon.stop(signal.SIGKILL)
        daemon.start()
        assert daemon.metric("labels_received_total", "malware") == 1
        daemon.wait_for(lambda: daemon.metric("documents_total") >= 1000)
        assert daemon.metric("audit_running", "malware") == 1
        assert "Cancelled" in command(daemon.config, "audit", "malware", "--cancel")
        assert daemon.metric("audit_running", "malware") == 0
        with pytest.raises(ValueError, match="no audit of this watch is running"):
            command(daemon.config, "audit", "malware", "--cancel")
        assert daemon.stop() == 0
        assert daemon.events("stopped")[0]["documents"] == 1000


FAULTY_FITS = f'''
import os, signal, sys

if "--multiprocessing-fork" in sys.argv:
    from scalstream.learning.training import TrainingSet

    fit = TrainingSet.fit
    TrainingSet.fit = lambda own, *rest: (
        1 / 0 if own.seeds[0].text == "{QUERIES["cards"]}" else fit(own, *rest)
    )
elif "run" in sys.argv:
    # Before the first library is imported.
    sys.addaudithook(
        lambda event, about: (
            event == "import" and about[0] == "typer" and os.kill(os.getpid(), signal.SIGHUP)
        )
    )
'''


def test_an_early_sighup_and_a_job_that_raises_stop_nothing(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(FAULTY_FITS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    (tmp_path / "posts.jsonl").write_text(lines(documents(500)))
    config = write_config(tmp_path, "files.follow = true", watches=QUERIES)
    with DaemonProcess(config) as daemon:
        daemon.wait_for(lambda: daemon.events("reloaded the watches"))
        daemon.wait_for(lambda: daemon.metric("documents_total") == 500)
        append(tmp_path / "posts.jsonl", lines(documents(1500, seed=1)))
        daemon.wait_for(lambda: daemon.metric("job_failures", "refit", "cards"))
        assert daemon.metric("job_failures", "refit", "malware") == 0
        assert daemon.is_ready()
        assert daemon.stop() == 0
    assert "ZeroDivisionError at" in command(config, "status")
