"""`scalstream explain` and its routes, on a daemon that reads meaning and a signal."""

import json

import pytest
from typer.testing import CliRunner

from scalstream.cli import app
from scalstream.web.explanations import explain_alert
from tests.conftest import using_hub
from tests.daemon.synthetic import documents
from tests.daemon.test_on_files import write_config
from tests.faults.commands import command, running

POSTS = documents(150)
THREAT = "Get your stolen card dumps on here, and all of the cvv."


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("explain")
    rows = [{"id": p.id, "text": p.text, "risk": int("cards" in p.topics)} for p in POSTS]
    (folder / "posts.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    top = 'files.follow = true\nencoder = "default"\ndocuments.signals = "risk"'
    return write_config(folder, top)


@pytest.fixture(scope="module")
def daemon(config):
    with using_hub(), running(config) as served:
        served.truth = {post.id: post.topics for post in POSTS}
        served.wait_for(lambda: not served.review() and served.watch("cards")["relevant_found"] > 3)
        served.wait_for(lambda: not served.review() and not served.metrics()["jobs_pending",])
        yield served


def explained(config, text, *options):
    return json.loads(command(config, "explain", "--watch", "cards", text, "--json", *options))


def weights(prediction):
    return {c["name"] or c["kind"]: c["weight"] for c in prediction["explanation"]["contributions"]}


def test_it_says_whether_a_text_would_alert_and_why(config, daemon):
    padding = "The weather is mild today. " * 10
    text = f"{padding}{THREAT[:-1]}\x1b. {padding}"
    said = command(config, "explain", "--watch", "cards", text, "--signal", "risk=1").splitlines()
    assert said[0] == "It would alert, at high priority."
    words = set(said[3].removeprefix("Telling words: ").split(", "))
    assert {"stolen", "card", "dumps"} <= words
    assert not words & {"your", "on", "and", "of", "the"}
    assert said[4] == f"Telling passage: … {THREAT[:-1]} . …"
    assert [line.split()[1] for line in said[6:9]] == ["words", "meaning", "risk"]


def test_meaning_counts_without_a_shared_word_and_a_signal_by_its_value(config, daemon):
    text = "Selling hacked Visa and Mastercard numbers"
    high, low = (explained(config, text, "--signal", f"risk={risk}") for risk in (1, 0))
    assert weights(high)["meaning"] > max(weights(high)["words"], 0)
    assert weights(high)["risk"] > 0 > weights(low)["risk"]
    assert high["score"] > low["score"]


def test_similar_texts_are_confirmed_ones(config, daemon):
    similar = explained(config, THREAT)["explanation"]["similar"]
    assert similar
    assert all("cards" in daemon.truth[other["document_id"]] for other in similar)


def test_an_alerts_signals_come_from_its_kept_document_or_its_fields(daemon):
    def risk(id, text, fields):
        part = explain_alert(daemon.running.view, "cards", id, text, fields).contributions[-1]
        return part.value, part.weight is not None

    post = next(post for post in POSTS if "cards" in post.topics)
    assert risk(post.id, post.text, {}) == risk("gone", THREAT, {"risk": 1}) == (1, True)
    assert risk(post.id, THREAT, {}) == risk("gone", THREAT, {"risk": 10**400}) == (None, False)


def test_it_reads_standard_input(config, daemon):
    arguments = ["explain", "--watch", "cards", "-", "--config", str(config)]
    result = CliRunner().invoke(app, arguments, input=THREAT.encode() + b"\xff")
    assert result.output.startswith("It would alert")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--watch", "a&b", "text"], "no watch named 'a&b'"),
        (["--watch", "cards", " "], "the text is empty"),
        (["--watch", "cards", "text", "--signal", "risk=nan"], "takes NAME=NUMBER"),
        (["--watch", "cards", "text", "--signal", "age=1"], "no signal 'age'; it reads 'risk'"),
    ],
)
def test_bad_input_gets_a_plain_message(config, daemon, arguments, message):
    with pytest.raises(ValueError, match=message):
        command(config, "explain", *arguments)


def test_it_needs_the_daemon(tmp_path):
    with pytest.raises(OSError, match="the daemon is not running"):
        command(write_config(tmp_path), "explain", "--watch", "cards", "text")
