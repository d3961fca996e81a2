import doctest
import subprocess
import sys

import pytest

import scalstream
from scripts.reference import ROOT

PAGE = ROOT / "docs" / "api.md"


def test_the_examples_in_the_docs_run():
    failed, attempted = doctest.testfile(str(PAGE), module_relative=False, encoding="utf-8")
    assert attempted > 10
    assert not failed


@pytest.mark.parametrize("name", scalstream.__all__)
def test_each_export_loads_and_is_documented(name):
    assert getattr(scalstream, name).__name__ == name
    assert f"`{name}`" in PAGE.read_text("utf-8")


@pytest.mark.parametrize(
    ("name", "methods"),
    [
        ("Monitor", {"screen", "requests", "answer", "estimates"}),
        ("Audit", {"run", "wanted", "answer", "result"}),
        ("AuditResult", {"classify", "score"}),
    ],
)
def test_nothing_is_offered_by_accident(name, methods):
    assert {each for each in dir(getattr(scalstream, name)) if each[0] != "_"} == methods


def test_an_internal_name_is_no_attribute():
    assert not hasattr(scalstream, "Engine")


def test_the_package_and_its_messages_import_no_heavy_library():
    program = "import sys; from scalstream import Alert, Watch; print(*sys.modules)"
    imported = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "scalstream.messages" in imported
    assert not imported & {"numpy", "scipy", "numba", "river", "kafka", "fastapi"}
