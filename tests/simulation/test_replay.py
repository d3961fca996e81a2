import json
import os
import subprocess

import pytest
from jsonschema import Draft202012Validator
from typer.testing import CliRunner

from scalstream.cli import app
from scripts.reference import ROOT
from tests.daemon.synthetic import QUERIES, documents
from tests.file_review.commands import COMMAND

STREAM = documents(1500)
SCHEMAS = {"alerts": "alert", "label-requests": "label-request", "estimates": "estimate"}
WINDOW, LABEL_SHARE = 1000, 0.08


def arguments(folder, stream=STREAM, *more):
    lines = [{"id": each.id, "text": each.text, "topics": sorted(each.topics)} for each in stream]
    (folder / "corpus.jsonl").write_text("\n".join(map(json.dumps, lines)))
    (folder / "topics.json").write_text(json.dumps([{"topic": "cards", "query": QUERIES["cards"]}]))
    return [
        *("replay", f"{folder}/corpus.jsonl", f"--topics={folder}/topics.json"),
        *(f"--out={folder}/out", f"--window={WINDOW}", f"--label-share={LABEL_SHARE}"),
        *("--label-delay=100", *more),
    ]


def replayed(folder, stream=STREAM, *more):
    done = CliRunner().invoke(app, arguments(folder, stream, *more), catch_exceptions=False)
    assert done.exit_code == 0
    return folder / "out"


def read(out, name):
    return [json.loads(line) for line in (out / f"{name}.jsonl").read_bytes().splitlines()]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return replayed(tmp_path_factory.mktemp("replay"))


@pytest.mark.parametrize("name", SCHEMAS)
def test_each_file_matches_its_schema(out, name):
    schema = json.loads((ROOT / "schemas" / f"{SCHEMAS[name]}.json").read_bytes())
    validator, messages = Draft202012Validator(schema), read(out, name)
    assert len({message["id"] for message in messages}) == len(messages) > 5
    for message in messages:
        validator.validate(message)
        assert message.keys() <= schema["properties"].keys()


def test_a_seed_gives_the_same_files_in_another_process(out, tmp_path):
    environment = os.environ | {"PYTHONHASHSEED": "12345"}
    subprocess.run([*COMMAND, *arguments(tmp_path)], env=environment, check=True, timeout=300)
    files = {path.name: path.read_bytes() for path in out.iterdir()}
    assert files.keys() == {"report.html", *(f"{name}.jsonl" for name in [*SCHEMAS, "events"])}
    assert {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()} == files


def test_another_seed_asks_about_other_documents(out, tmp_path):
    other = replayed(tmp_path, STREAM, "--seed=1")
    one, two = ({r["document_id"] for r in read(each, "label-requests")} for each in (out, other))
    assert one != two


def test_it_keeps_its_budget_and_estimates_each_tenth_of_a_window(out):
    seen = [estimate["documents_seen"] for estimate in read(out, "estimates")]
    assert len(read(out, "label-requests")) == pytest.approx(LABEL_SHARE * len(STREAM), rel=0.25)
    assert set(seen) >= set(range(WINDOW // 10, len(STREAM) + 1, WINDOW // 10))


def test_labels_that_were_not_asked_for_change_no_message(out, tmp_path):
    asked = {request["document_id"] for request in read(out, "label-requests")}
    flipped = [d if d.id in asked else d._replace(topics=d.topics ^ {"cards"}) for d in STREAM]
    other = replayed(tmp_path, flipped)
    assert all(read(other, name) == read(out, name) for name in SCHEMAS)


def test_scheduled_audits_end_in_estimates(tmp_path):
    estimates = read(replayed(tmp_path, STREAM[:700], "--audit-every=500"), "estimates")
    [audit] = (estimate for estimate in estimates if estimate["kind"] == "audit")
    truth = sum("cards" in each.topics for each in STREAM[: audit["documents"]])
    assert audit["prevalence"]["value"] * audit["documents"] == pytest.approx(truth, rel=0.25)


def test_a_corpus_without_labels_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(ValueError, match='no document has "topics"'):
        replayed(tmp_path, [each._replace(topics=()) for each in STREAM[:10]])
    assert not (tmp_path / "out").exists()


def test_a_misspelt_topic_is_named_and_a_narrow_encoding_ends_nothing(tmp_path):
    stream = [STREAM[0]._replace(topics=["盗卡"]), STREAM[1]._replace(topics=["盗卡."])]
    command = [*COMMAND, *arguments(tmp_path, stream)]
    (tmp_path / "topics.json").write_text(json.dumps([{"topic": "盗卡", "query": "cvv"}]))
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(command, env=environment, capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert b"does not count as" in done.stderr
    assert rb"\u76d7\u5361" in done.stdout
