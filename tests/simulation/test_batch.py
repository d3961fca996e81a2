import json
import os
import subprocess
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

from scalstream.cli import app
from scalstream.config.engine import Watch
from scalstream.messages import Alert, Estimate, LabelRequest
from scalstream.offline.simulation.batch import BatchOptions, GainCurve, run_batch
from scalstream.offline.simulation.corpus import LabelledDocument
from scalstream.scal.schedule import label_count
from tests.scal.synthetic import QUERY, labelled

THREAT = "<script>threat</script>"
WATCHES = [Watch(name=THREAT, query=QUERY)]


def documents(count, seed=0):
    return [
        LabelledDocument(f"{seed}-{n}", text, None, frozenset([THREAT] if relevant else []))
        for n, (text, relevant) in enumerate(zip(*labelled(count, 0.08, seed), strict=True))
    ]


def outcome(corpus, apply_to=None, **options):
    [only] = run_batch(corpus, WATCHES, BatchOptions(subsample=10, **options), apply_to)
    return only


def recall(alerts, corpus):
    alerted = {alert.document_id for alert in alerts}
    return np.mean([document.id in alerted for document in corpus if document.topics])


def read(path, kind):
    return [kind.model_validate_json(line) for line in path.read_bytes().splitlines()]


@pytest.fixture
def arguments(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = [{"id": d.id, "text": d.text, "topics": list(d.topics)} for d in documents(2000)]
    (tmp_path / "corpus.jsonl").write_text("\n".join(map(json.dumps, lines)))
    lines = [{"id": d.id, "text": d.text} for d in documents(2000, seed=1)]
    (tmp_path / "new.jsonl").write_text("\n".join(map(json.dumps, lines)))
    topics = [{"topic": THREAT, "query": QUERY}, {"topic": "absent", "query": "w1"}]
    (tmp_path / "topics.json").write_text(json.dumps(topics))
    return ["batch", "corpus.jsonl", "--topics", "topics.json", "--subsample", "10", "--out"]


def test_the_command_writes_messages_gain_curves_and_a_report(arguments, tmp_path):
    done = CliRunner().invoke(app, [*arguments, "out", "--apply", "new.jsonl"])
    assert done.exit_code == 0, done.output
    out = tmp_path / "out"
    found, absent = read(out / "estimates.jsonl", Estimate)
    assert (found.kind, found.documents, found.audit.outcome) == ("audit", 2000, "complete")
    assert found.prevalence.value == pytest.approx(0.08, rel=0.15)
    assert (absent.audit.outcome, absent.recall) == ("nothing_found", None)
    alerts = read(out / "alerts.jsonl", Alert)
    requests = read(out / "label-requests.jsonl", LabelRequest)
    assert {alert.watch for alert in alerts} == {THREAT}
    assert recall(alerts, documents(2000, seed=1)) > 0.8
    assert len(requests) == 2 * label_count(2000, 10)
    assert len({message.id for message in alerts + requests}) == len(alerts + requests)
    assert [gain.found[-1] > 0 for gain in read(out / "gain-curves.jsonl", GainCurve)] == [1, 0]
    assert THREAT in done.stdout

    report = (out / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;threat" in report
    assert f"{100 * found.prevalence.value:.4g}" in report
    assert "<svg" in report
    assert not any(outside in report for outside in ("<script", "<link", "src="))


def test_a_seed_gives_the_same_files_in_another_process(arguments, tmp_path):
    def files(folder):
        return {path.name: path.read_bytes() for path in (tmp_path / folder).iterdir()}

    subprocess.run([sys.executable, "-m", "scalstream.cli", *arguments, "first"], check=True)
    CliRunner().invoke(app, [*arguments, "second", "--seed", "1"], catch_exceptions=False)
    assert files("first")["label-requests.jsonl"] != files("second")["label-requests.jsonl"]
    CliRunner().invoke(app, [*arguments, "second"], catch_exceptions=False)
    assert files("first") == files("second")


def test_the_papers_estimator_from_the_command_line(arguments, tmp_path):
    CliRunner().invoke(app, [*arguments, "out", "--estimator", "paper"], catch_exceptions=False)
    estimate, _ = read(tmp_path / "out/estimates.jsonl", Estimate)
    assert estimate.prevalence.value == pytest.approx(estimate.audit.paper.prevalence)
    assert len(read(tmp_path / "out/alerts.jsonl", Alert)) == estimate.audit.paper.threshold_rank


def test_a_baseline_from_the_command_line(arguments, tmp_path):
    CliRunner().invoke(app, [*arguments, "out", "--method", "cal"], catch_exceptions=False)
    assert {gain.method for gain in read(tmp_path / "out/gain-curves.jsonl", GainCurve)} == {"cal"}
    assert "<svg" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("extra", "complaint"),
    [
        (["--target", "90"], "between 0 and 1"),
        (["--target", "high"], "between 0 and 1"),
        (["--subsample", "0"], "at least 1"),
        (["--method", "cal", "--estimator", "paper"], "estimates nothing"),
        (["--apply", "topics.json"], "topics.json has no column that is clearly the text"),
        (["--apply", os.devnull], "holds no documents"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(arguments, tmp_path, extra, complaint):
    with pytest.raises(ValueError, match=complaint):
        CliRunner().invoke(app, [*arguments, "out", *extra], catch_exceptions=False)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("method", ["scal", "cal", "sal", "spl"])
def test_no_label_is_read_without_a_request(method):
    corpus = documents(1000)
    before = outcome(corpus, method=method)
    asked = {request.document_id for request in before.requests}
    inverted = [d if d.id in asked else d._replace(topics=d.topics ^ {THREAT}) for d in corpus]
    assert outcome(inverted, method=method) == before


def test_gain_curves_rank_the_methods_as_the_papers_do():
    corpus = documents(6000)
    relevant = {document.id for document in corpus if document.topics}
    found = {}
    for method in ("cal", "sal", "spl", "scal"):
        ran = outcome(corpus, method=method)
        asked = [request.document_id for request in ran.requests]
        assert ran.gain.labels[-1] == len(set(asked)) == label_count(6000, 10)
        assert ran.gain.found == [len(relevant.intersection(asked[:n])) for n in ran.gain.labels]
        assert (ran.estimate.prevalence is None) == (method != "scal")
        assert recall(ran.alerts, corpus) > 0.6
        found[method] = ran.gain.found[-1]
    assert found["cal"] > found["sal"] > 3 * found["spl"]
    assert found["spl"] == pytest.approx(0.08 * label_count(6000, 10), abs=15)


def test_copies_share_a_group():
    texts = ["t0 t1 t2 t3 t4 t5", "T0 t1  t2 t3 t4 t5", "t0 t1 t2 t3 t4 t6"]
    new = [LabelledDocument(str(n), text, None, frozenset()) for n, text in enumerate(texts)]
    first, copy, other = (alert.group_id for alert in outcome(documents(1000), new).alerts)
    assert first == copy != other
