"""If this fails, put back what was removed. Only a new release rewrites surface.txt."""

from pathlib import Path

import pytest
from fastapi import APIRouter

from scalstream import Audit, Monitor
from scalstream.cli import app
from scalstream.config.daemon import Config
from scalstream.messages import Label
from scripts import surface

RELEASED = Path(__file__).with_name("surface.txt").read_text("utf-8").splitlines()


def test_all_that_the_release_offers_is_still_offered():
    assert surface.breaks(RELEASED, surface.surface()) == []


def test_removals_and_new_requirements_are_found_in_each_kind_of_surface(monkeypatch):
    class StricterLabel(Label):
        team: str

    class OtherDefault(Config):
        reservoir_size: int = 5

    commands = [each for each in app.registered_commands if each.callback.__name__ != "forget"]
    monkeypatch.setattr(app, "registered_commands", commands)
    monkeypatch.setattr(surface, "Config", OtherDefault)
    monkeypatch.setattr("scalstream.web.app.import_routes", lambda *_: APIRouter())
    monkeypatch.setitem(surface.READ, "label", StricterLabel)
    monkeypatch.setattr(surface, "FAMILIES", [f._replace(labels=()) for f in surface.FAMILIES])
    monkeypatch.delattr(Monitor, "estimates")
    monkeypatch.setattr(Audit, "answer", lambda self, relevant, position: None)
    assert set(surface.breaks(RELEASED, surface.surface())) >= {
        "gone: command scalstream forget --text",
        "gone: setting config reservoir_size = 200000",
        "gone: route daemon POST /api/v1/labels/import 200 imported",
        "new: message label team is required",
        "gone: metric daemon scalstream_dead_letters_total has the label input",
        "gone: python Monitor.estimates()",
        "gone: python Audit.answer() position may be given in place 1",
    }


@pytest.mark.parametrize(
    "offered",
    [
        ["run", "run --out"],
        ["run", "run --out", "run --out is required", "run --fast", "run --fast = false"],
        ["run", "run --out", "run --out is required", "sum", "sum --of", "sum --of is required"],
    ],
    ids=["an input became optional", "a new option", "a new command that requires something"],
)
def test_additions_pass(offered):
    assert surface.breaks(["run", "run --out", "run --out is required"], offered) == []
