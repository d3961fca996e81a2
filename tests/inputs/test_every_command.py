"""Synthetic files in the shapes that teams have. Each gives the same documents in every command."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from scalstream.cli import app
from scalstream.config.daemon import Config, Documents
from scalstream.offline.file_review.plan import Plan, TableDocuments
from scalstream.offline.simulation.corpus import read_corpus
from scalstream.transport.decoding.records import document_decoder
from scalstream.transport.files.documents import Reading, reading_of, with_paths_found
from scalstream.transport.files.labels import read_labels
from scalstream.transport.files.streams import FileSource

FILES = Path(__file__).with_name("files")
RAIN, MATCH = "rain is expected on the coast", "our team won the match"
BAKERY = "the bakery opens at nine"
POSTS = [
    *("fresh stolen card dumps for sale", RAIN, MATCH, "new bus times from Monday"),
    *("selling card numbers with cvv", BAKERY, RAIN, MATCH, "bulk card data, valid, cheap"),
    *("lost cat near the park", BAKERY, RAIN),
]
TEXTS = [f"{post} no {number}" for number, post in enumerate(POSTS)]
VERDICTS = ["relevant", *["not_relevant"] * 3] * 3
CASES = {
    "stray-quotes.tsv": (
        {},
        [*TEXTS[:2], f'"{TEXTS[2]}', *TEXTS[3:9], f'{TEXTS[9]}"', *TEXTS[10:]],
    ),
    "rich-text.json": ({}, TEXTS),
    "pages.jsonl": ({"each": "data"}, TEXTS),
    "cut-text.jsonl": ({"text": ["extended.full_text|text"]}, TEXTS),
    "html.jsonl": ({"text": ["content"], "html": True}, [f"{t} #news it's here" for t in TEXTS]),
    "json-in-a-string.jsonl": ({}, TEXTS),
    "object-id.jsonl": ({}, TEXTS),
    "empty-texts.jsonl": ({}, TEXTS),
    "rotated.jsonl": ({}, TEXTS),
    "one-file.zip": ({}, TEXTS),
}


def scalstream(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def flags(paths):
    given = {"--text": paths.get("text", [None])[0], "--each": paths.get("each")}
    return [f"{flag}={own}" for flag, own in given.items() if own] + ["--html"] * ("html" in paths)


def in_preview(path, paths):
    lines = scalstream("preview", path, *flags(paths)).stdout.splitlines()
    return [json.loads(line)["text"] for line in lines]


def in_run(path, paths):
    watches = [{"name": "w", "query": "q"}]
    config = with_paths_found(Config(watches=watches, documents=paths, files={"documents": path}))
    options = reading_of(config.files, config.documents).options()
    return [
        arrival.document.text
        for batch in FileSource(path, options, follow=lambda: False, required=True).read(None)
        for arrival in document_decoder(batch.cursor, config.documents)(batch.records).arrivals
    ]


def in_review(path, paths):
    return TableDocuments.read(path, Plan(query="q", **paths)).texts


def in_replay_and_batch(path, paths):
    return [each.text for each in read_corpus(path, reading=Reading(Documents(**paths)))]


READERS = in_preview, in_run, in_review, in_replay_and_batch


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize("name", CASES)
def test_each_file_gives_its_texts(name, read):
    paths, texts = CASES[name]
    assert read(FILES / name, paths) == texts


@pytest.mark.parametrize("name", CASES)
def test_labels_are_imported_by_the_same_paths(name):
    paths, texts = CASES[name]
    first = "0" * 24 if name == "object-id.jsonl" else "0"
    rows = read_labels(FILES / name, "w", Reading(Documents(**paths)), "id", [first]).rows
    assert [row.text for row in rows] == texts
    assert [row.verdict for row in rows[:2]] == ["relevant", "not_relevant"]


@pytest.mark.parametrize(
    ("name", "options", "verdicts"),
    [
        ("verdicts-as-floats.csv", [], VERDICTS),
        (
            "verdicts-nested.json",
            ["--text=data.text", "--verdict=annotations.result.value.choices"],
            VERDICTS,
        ),
        ("verdict-times.csv", [], ["relevant"] * 5),
    ],
)
def test_exported_verdicts_are_imported(tmp_path, name, options, verdicts):
    config = tmp_path / "scalstream.toml"
    config.write_text('files.documents = "posts"\nwatches = [{name = "w", query = "cards"}]')
    scalstream("labels", "import", FILES / name, "--watch=w", "-c", config, *options)
    scalstream("labels", "export", tmp_path / "out.jsonl", "-c", config)
    rows = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert {row["text"]: row["verdict"] for row in rows} == dict(zip(TEXTS, verdicts, strict=False))
    if name == "verdict-times.csv":
        assert {row["judged_at"][:10] for row in rows} == {"2023-11-14"}


@pytest.mark.parametrize("command", ["replay", "batch"])
def test_the_flags_reach_the_simulations(tmp_path, command):
    posts = [
        {"k": f"p{n}", "said": f"<p>{text}", "topics": ["w"] * ("card" in text)}
        for n, text in enumerate(TEXTS)
    ]
    (tmp_path / "pages.jsonl").write_text(f"{json.dumps({'data': posts})}\n" * 10)
    (tmp_path / "topics.csv").write_text("Topic,Query\nw,stolen card data\n")
    paths = "--each=data", "--text=gone|said", "--id=k", "--html"
    folders = f"--topics={tmp_path}/topics.csv", f"--out={tmp_path}"
    scalstream(command, tmp_path / "pages.jsonl", *folders, *paths)
    alerts = [json.loads(line) for line in (tmp_path / "alerts.jsonl").read_text().splitlines()]
    assert ("p0", TEXTS[0]) in {(alert["document_id"], alert["text"]) for alert in alerts}


def test_preview_names_what_it_leaves_out_and_shows_the_rest(tmp_path):
    (path := tmp_path / "f").write_text('{"body": "a"}\n{"body": ""}\n{"body": "cut\n{"body": "b"}')
    result = CliRunner().invoke(app, ["preview", str(path)])
    assert result.stdout == '{"id":"1","text":"a"}\n{"id":"4","text":"b"}\n'
    assert "The text is at body" in result.stderr
    assert "without a text, left out: 1. The first is line 2" in result.stderr
    assert "line 3: not JSON" in str(result.exception)


def test_preview_reads_the_configured_file_as_the_daemon_would(tmp_path):
    (tmp_path / "posts.csv").write_bytes("Said;Lang\ncafé;fr\nthé;fr\n".encode("cp1252"))
    (config := tmp_path / "scalstream.toml").write_text(
        'files = {documents = "posts.csv", encoding = "cp1252"}\n'
        'documents = {text = "said", pass_on = "Lang"}\nwatches = [{name = "w", query = "q"}]'
    )
    printed = json.loads(scalstream("preview", "-c", config, "--limit=1").stdout)
    assert printed == {"id": "2", "text": "café", "fields": {"Lang": "fr"}}
