"""Where a change over HTTP meets a later change to the config file."""

import pytest

from scalstream.config.engine import Watch
from scalstream.daemon.watchlist import Watchlist

OLD = {"name": "w", "query": "old", "examples": ["a", "b"]}
REDEFINED = {"definition": 2, "query": "second", "examples": [], "paused": True}

CASES = {
    "other settings": (
        {"paused": True, "guidance": "page"},
        {"target": 0.8},
        {"paused": True, "guidance": "page", "target": 0.8},
    ),
    "the same setting": ({"target": 0.7}, {"target": 0.8}, {"target": 0.8}),
    "examples": (
        {"examples": ["b", "page"]},
        {"examples": ["a", "file"]},
        {"examples": ["page", "file"]},
    ),
    "settings that exclude each other": (
        {"confident": True, "paused": True},
        {"target": "f1"},
        {"target": "f1", "paused": True},
    ),
    "the file redefines": (
        {"guidance": "page", "examples": ["page"], "paused": True},
        {"definition": 2},
        {"definition": 2, "paused": True},
    ),
    "both redefine": (
        REDEFINED,
        {"definition": 2, "query": "third"},
        {"definition": 3, "query": "third", "paused": True},
    ),
    "the file catches up": (REDEFINED, {"definition": 2, "query": "second"}, REDEFINED),
    "the file rewords the old meaning": (
        REDEFINED,
        {"query": "older", "target": 0.8},
        REDEFINED | {"target": 0.8},
    ),
}


@pytest.mark.parametrize(("over_http", "in_file", "expected"), CASES.values(), ids=CASES)
def test_the_later_change_of_each_setting_wins(over_http, in_file, expected):
    watchlist, configured = Watchlist([Watch(**OLD)], {}), [Watch(**OLD | in_file)]
    watchlist.put("w", Watch(**OLD | over_http))
    watchlist.configure(configured)
    restarted = Watchlist(configured, watchlist.changed_edits())
    assert watchlist.watches == restarted.watches == [Watch(**OLD | expected)]


def test_a_watch_that_is_copied_into_the_file_keeps_its_definition():
    watchlist = Watchlist([], {})
    watchlist.put("w", Watch(**OLD | REDEFINED))
    watchlist.configure([Watch(name="w", query="second")])
    assert watchlist.watches == [Watch(**OLD | REDEFINED)]
