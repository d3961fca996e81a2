import subprocess
import sys

import pytest

from scalstream.config.loading import load_config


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
