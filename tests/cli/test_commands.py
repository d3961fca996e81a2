import subprocess
import sys

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from scalstream.cli import app
from scalstream.config.loading import load_config
from scripts.reference import ROOT


def scalstream(folder, *arguments, python=()):
    command = [sys.executable, *python, "-m", "scalstream.cli", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("transport", [[], ["--file", "posts.jsonl"]])
def test_init_keeps_the_query_as_text_and_never_overwrites(tmp_path, transport):
    query = 'a "quoted" \\ {query}\n[kafka] 😀\x7f'
    assert scalstream(tmp_path, "init", "--query", query, *transport).returncode == 0
    again = scalstream(tmp_path, "init")
    assert (again.returncode, "exists" in again.stderr) == (1, True)
    assert load_config(tmp_path / "scalstream.toml", {}).watches[0].query == query


def test_help_cuts_no_line_short():
    assert "..." not in CliRunner().invoke(app, ["--help"]).output.partition("Commands:")[2]


def test_the_manual_names_every_command():
    page = (ROOT / "docs" / "commands.md").read_text("utf-8")
    assert [name for name in get_command(app).commands if f"`{name}" not in page] == []


@pytest.mark.parametrize(
    ("source", "command"),
    [
        ("alerts.jsonl", "replay alerts.jsonl --topics topics.json --out ."),
        ("alerts.jsonl", "batch alerts.jsonl --topics topics.json --out ."),
        ("ranked.csv", "review ranked.csv --query x --out ."),
        ("posts.jsonl", "backup posts.jsonl --replace"),
    ],
)
def test_no_output_replaces_an_input(tmp_path, monkeypatch, source, command):
    monkeypatch.chdir(tmp_path)
    CliRunner().invoke(app, ["init", "--file", "posts.jsonl"])
    (tmp_path / "topics.json").write_text('[{"topic": "a", "query": "x"}]')
    (tmp_path / source).write_text(content := '{"text": "x", "topics": ["a"]}')
    with pytest.raises(ValueError, match=f"{source} is an input"):
        CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert (tmp_path / source).read_text() == content


def test_a_mistake_is_one_line(tmp_path):
    done = scalstream(tmp_path, "run")
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1
    assert "scalstream init" in done.stderr


@pytest.mark.parametrize("command", ["--help", "--version", "status"])
def test_light_commands_import_no_heavy_library(tmp_path, command):
    scalstream(tmp_path, "init")
    report = scalstream(tmp_path, command, python=["-X", "importtime"]).stderr
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "scipy", "numba", "river", "kafka", "fastapi"}
