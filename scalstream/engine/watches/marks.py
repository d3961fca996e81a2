"""Changes to watches in words, for reports. They name settings, and quote nobody's text."""

from collections.abc import Iterator, Mapping

from scalstream.config.engine import Watch
from scalstream.engine.state.period_log import WatchMark


def marks_between(
    before: Mapping[str, Watch], after: Mapping[str, Watch], now: float | None
) -> list[WatchMark]:
    """Both are by name."""
    return [
        WatchMark(name, now, change)
        for name in {**before, **after}
        for change in _changes(before.get(name), after.get(name))
    ]


def _changes(old: Watch | None, new: Watch | None) -> Iterator[str]:
    if old is None or new is None:
        yield "added" if new else "removed"
        return
    edited = [name for name, value in new if value != getattr(old, name)]
    if "definition" in edited:
        yield "redefined"
    elif others := [name for name in edited if name != "paused"]:
        yield f"edited: {', '.join(others)}"
    if "paused" in edited:
        yield "paused" if new.paused else "resumed"
