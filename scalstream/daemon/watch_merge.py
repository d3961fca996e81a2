"""Joins a change to a watch's table in the config file with the changes made to it over HTTP."""

from typing import Any

from scalstream.config.daemon import check_limits
from scalstream.config.engine import Watch

_LISTS = ("examples", "counterexamples")
_WORDING = ("query", "guidance", *_LISTS)


def merged(old: Watch, edited: Watch, new: Watch) -> Watch:
    """`new`, with the edits that were made to `old` wherever the file has not changed since."""
    before, now = dict(old), dict(new)
    edits = {name: value for name, value in edited if value != before[name] == now[name]}
    for name in _LISTS:
        kept = getattr(edited, name)
        added = [text for text in now[name] if text not in before[name]]
        edits[name] = tuple(
            dict.fromkeys([*(t for t in kept if t in now[name] or t not in before[name]), *added])
        )
        if set(edits[name]) == set(now[name]):
            del edits[name]
    only_catches_up = (new.definition, new.query) == (edited.definition, edited.query)
    if new.definition != old.definition and not only_catches_up:
        # What was written over HTTP is about another meaning, and that may have had this number.
        edits = {name: value for name, value in edits.items() if name not in _WORDING}
        if old.definition < new.definition <= edited.definition:
            edits["definition"] = edited.definition + 1
    elif old.definition == new.definition != edited.definition and edited.query != old.query:
        # It was redefined over HTTP, and the file's words are still about the earlier meaning.
        edits |= {name: getattr(edited, name) for name in _WORDING}
    if whole := _with(new, edits):
        return whole
    for name, value in edits.items():
        new = _with(new, {name: value}) or new
    return new


def _with(watch: Watch, edits: dict[str, Any]) -> Watch | None:
    """None if they do not go together, as `confident` and a target of "f1" do not."""
    try:
        check_limits(changed := Watch.model_validate(dict(watch) | edits))
    except ValueError:
        return None
    return changed
