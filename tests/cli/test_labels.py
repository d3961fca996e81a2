"""`scalstream labels`, with the daemon running and without it."""

import csv
import json

import pytest
from typer.testing import CliRunner

from scalstream.cli import app
from tests.daemon.served import TOKENS, served
from tests.daemon.synthetic import QUERIES, documents

AWKWARD = [
    '=HYPERLINK("a", "b")',
    "'=1+1",
    ' two\r\nlines, "quoted"; and\ta tab ',
    "سرقة 漏洞 💣\u2028\x00",
    "007",
    "long " * 150_000,
    "longer " * 100_000,
]


def config(folder, top="", watches=QUERIES):
    folder.mkdir(exist_ok=True)
    tables = "".join(f'[[watches]]\nname = "{w}"\nquery = "{QUERIES[w]}"\n' for w in watches)
    (folder / "scalstream.toml").write_text(f'files.documents = "posts.jsonl"\n{top}\n{tables}')
    return folder


def labels(folder, *arguments):
    arguments = ["labels", *map(str, arguments), "--config", str(folder / "scalstream.toml")]
    return CliRunner().invoke(app, arguments, catch_exceptions=False).output


def exported(folder, *arguments):
    labels(folder, "export", folder / "export.jsonl", *arguments)
    return [json.loads(line) for line in (folder / "export.jsonl").read_bytes().splitlines()]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A stopped daemon's folder, with answers, a correction, an undo and volunteered labels."""
    folder = config(tmp_path_factory.mktemp("source"))
    with served(folder) as daemon:
        daemon.send(documents(600))
        request = {"request_id": daemon.lease("@a")["requests"][0]["id"], "reviewer": "@a"}
        verdicts = ("relevant", "retract", "skip", "not_relevant")
        given = [request | {"verdict": verdict} for verdict in verdicts]
        for text in AWKWARD:
            given.append({"watch": "cards", "document_id": "-x", "text": text, "verdict": "skip"})
        for label in given:
            daemon.post("labels", labels=[label]).raise_for_status()
        daemon.review()
    return folder


@pytest.mark.parametrize("name", ["moved.csv", "moved.jsonl"])
def test_labels_round_trip_whole_and_never_double(source, tmp_path, name):
    rows, file = exported(source), tmp_path / name
    assert set(AWKWARD) < {row["text"] for row in rows}
    assert len([row for row in rows if row["reviewer"] == "@a" and row["watch_revision"] == 1]) == 4
    labels(source, "export", file)
    assert f"Imported {len(rows)} labels; 0 were" in labels(config(tmp_path), "import", file)
    assert exported(tmp_path) == rows
    for folder in (source, tmp_path):
        assert "Imported 0 labels" in labels(folder, "import", file)
        assert exported(folder) == rows


def test_no_cell_is_a_formula(source, tmp_path):
    labels(source, "export", tmp_path / "labels.csv")
    csv.field_size_limit(2**20)
    with (tmp_path / "labels.csv").open(encoding="utf-8-sig", newline="") as opened:
        cells = [cell for row in csv.reader(opened) for cell in row]
    assert f"'{AWKWARD[0]}" in cells
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]


def test_a_running_daemon_takes_an_import(source, tmp_path):
    config(tmp_path, f'http.tokens = [{{role = "admin", token = "{TOKENS["admin"]}"}}]')
    rows = exported(source)
    with served(tmp_path, tokens=True) as daemon:
        labels(tmp_path, "import", source / "export.jsonl")
        assert exported(tmp_path) == rows
        assert sum(daemon.watch(name)["labels_received"] for name in QUERIES) == len(rows)


def test_imported_labels_train_the_model_and_stay_out_of_estimates(tmp_path):
    made = documents(1000)
    with (tmp_path / "old.csv").open("w", newline="") as opened:
        # They teach the watch the other topic, which its query says nothing of.
        taught = [(each.text, "Yes" if "malware" in each.topics else "no") for each in made[:500]]
        csv.writer(opened, delimiter=";").writerows([("Body", "Verdict"), *taught])
    labels(config(tmp_path), "import", tmp_path / "old.csv", "--watch=cards")
    with served(tmp_path) as daemon:
        daemon.send(made[500:])
        daemon.send(made[:500])
        alerts = daemon.get("alerts", watch="cards", limit=200)["alerts"]
        unseen = [a["document_id"] for a in alerts if int(a["document_id"][1:]) >= 500]
        assert sum("malware" in daemon.truth[name] for name in unseen) > 0.7 * len(unseen) > 0

        def latest():
            estimate = daemon.watch("cards")["stream_estimate"]
            return estimate and estimate["documents_seen"] == 1000 and estimate

        assert daemon.wait_for(latest)["prevalence"] is None


@pytest.mark.parametrize(
    ("content", "options", "problem"),
    [
        ("text,verdict\na,yes\nb,maybe\n", ["--watch=cards"], "line 3: verdict: should be"),
        ("text,verdict\n,yes\n ,no\n", ["--watch=cards"], "has no text in 'text'"),
        ("text,verdict,judged_at\na,yes,soon\n", ["--watch=cards"], "line 2: judged_at should"),
        ("text,verdict\na,\nb, \n", ["--watch=cards"], "the verdict column is empty"),
        ("text,opinion\na,yes\n", [], "no column 'verdict'"),
        ("text,verdict\na,yes\n", [], "give --watch"),
        ("text,verdict,watch\na,yes,cards\nb,no,other\n", [], "no watch is named 'other'"),
        ("text,verdict,watch\na,yes,cards\nb,no,malware\n", ["--watch=cards"], "would mix"),
        ("text,verdict,watch,definition\na,yes,cards,2\n", [], "for definition 2"),
        ("text,verdict,id\na,yes,1\na,no,1\n", ["--watch=cards"], "another verdict"),
    ],
)
def test_a_bad_file_is_explained_and_nothing_of_it_is_stored(tmp_path, content, options, problem):
    (tmp_path / "good.csv").write_text("text,verdict,watch\nkept,relevant,cards\n")
    (tmp_path / "bad.csv").write_text(content)
    labels(config(tmp_path), "import", tmp_path / "good.csv")
    with pytest.raises(ValueError, match=problem):
        labels(tmp_path, "import", tmp_path / "bad.csv", *options)
    assert [row["text"] for row in exported(tmp_path)] == ["kept"]


def test_rows_without_a_verdict_or_a_text_are_counted_and_passed_over(tmp_path):
    (tmp_path / "old.csv").write_text("text,verdict\na,\nb,yes\nc,\n,no\n")
    said = labels(config(tmp_path), "import", tmp_path / "old.csv", "--watch=cards")
    assert "verdict, passed over: 2" in said
    assert "text, passed over: 1" in said
    assert [row["text"] for row in exported(tmp_path)] == ["b"]


def test_the_same_moment_in_another_zone_is_the_same_label(tmp_path):
    for moment in ("2026-01-13T09:00:00Z", "2026-01-13T14:30:00+05:30", "2026-01-13 09:00"):
        (tmp_path / "old.csv").write_text(f"text,verdict,judged_at\na,yes,{moment}\n")
        labels(config(tmp_path), "import", tmp_path / "old.csv", "--watch=cards")
    assert [row["judged_at"] for row in exported(tmp_path)] == ["2026-01-13T09:00:00Z"]


def test_a_removed_watchs_labels_stay_on_record(tmp_path):
    for name in QUERIES:
        (tmp_path / "in.csv").write_text(f"text,verdict,watch\n{name},yes,{name}\n")
        labels(config(tmp_path, watches=[name]), "import", tmp_path / "in.csv")
    assert [row["watch"] for row in exported(tmp_path)] == ["malware"]
    assert [row["text"] for row in exported(tmp_path, "--retired", "--watch=cards")] == ["cards"]


def test_an_export_never_replaces_an_input(tmp_path):
    with pytest.raises(ValueError, match="is an input"):
        labels(config(tmp_path), "export", tmp_path / "labels.jsonl")
