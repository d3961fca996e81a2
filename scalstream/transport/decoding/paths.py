"""Paths into a record, and the values that they lead to."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from scalstream.config.engine import as_attribute
from scalstream.text.numbers import as_number
from scalstream.transport.decoding.parsing import UnusableRecordError, unquoted

MOST_NESTING = 32
WHOLE_RECORD = "$"
"""In a path, the record around a list of documents."""
EVERY = "*"
"""In a path, every value of an object or a list."""


def find(value: Any, path: str) -> Any:
    """The value at a dotted path, or None. Of "a|b", the first that is present and not blank.

    A name without an index looks in all of a list's items, and JSON inside a string is entered.

    >>> post = {"user.name": "a", "parts": [{"body": "b"}, {"body": "c"}], "log": '{"n": 1}'}
    >>> find(post, "user.name"), find(post, "parts.1.body"), find(post, "parts.body")
    ('a', 'c', ['b', 'c'])
    >>> find(post, "parts.-1.body"), find(post, "gone|log.n")
    ('c', 1)
    >>> find({"k1": {"body": "a"}, "k2": {"body": "b"}}, "*.body")
    ['a', 'b']
    """
    found = _at(value, path)
    if found is None and "|" in path:
        for choice in path.split("|"):
            if (own := _at(value, choice.strip())) is not None:
                found = own
                if not _is_blank(own):
                    break
    return found


def _at(value: Any, path: str) -> Any:
    if type(value) is str:
        value = unquoted(value)
    if isinstance(value, dict):
        if path in value:
            return value[path]
        dot = -1
        while (dot := path.find(".", dot + 1)) >= 0:
            name = path[:dot]
            inner = value.get(name, value if name == WHOLE_RECORD else None)
            if (found := _at(inner, path[dot + 1 :])) is not None:
                return found
        if path.partition(".")[0] == EVERY:
            return _at([own for name, own in value.items() if name != WHOLE_RECORD], path)
    elif isinstance(value, list):
        index, _, rest = path.partition(".")
        if index == EVERY:
            found = [_at(item, rest) for item in value] if rest else value
            return [item for item in found if item is not None] or None
        if not index.removeprefix("-").isdecimal():
            return [found for item in value if (found := _at(item, path)) is not None] or None
        if -len(value) <= int(index) < len(value):
            return _at(value[int(index)], rest) if rest else value[int(index)]
    return None


def _is_blank(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(_is_blank, value))
    return not value.strip() if isinstance(value, str) else is_null(value) or value == {}


def is_null(value: Any) -> bool:
    """pandas writes a missing value as NaN."""
    return value is None or (type(value) is float and math.isnan(value))


def leaves(value: Any) -> list[Any]:
    """What nested lists hold, less nulls. A path through lists gives such lists.

    >>> leaves([["a", None], [["b"]]]), leaves("a"), leaves(None)
    (['a', 'b'], ['a'], [])
    """
    if isinstance(value, list):
        return [leaf for item in value for leaf in leaves(item)]
    return [] if value is None else [value]


def signals_in(body: Any, paths: Sequence[str]) -> dict[str, float]:
    """A number may be written as text, or as true or false. Anything else counts as missing.

    >>> signals_in({"a": "0.5", "b": True, "c": "n/a", "d": {"e": 3}}, ["a", "b", "c", "d.e", "f"])
    {'a': 0.5, 'b': 1.0, 'd.e': 3.0}
    """
    signals = {}
    for path in paths:
        with suppress(TypeError, ValueError, OverflowError):
            if math.isfinite(value := as_number(find(body, path))):
                signals[path] = value
    return signals


def attributes_in(body: Any, paths: Sequence[str]) -> dict[str, str]:
    return {path: as_attribute(find(body, path)) for path in paths}


def portable(value: Any, depth: int = 0) -> Any:
    """The value in a form that every JSON reader accepts."""
    if depth > MOST_NESTING:
        raise UnusableRecordError("too_deep", f"a field is nested over {MOST_NESTING} deep")
    match value:
        case float() if not math.isfinite(value):
            return None
        case list():
            return [portable(item, depth + 1) for item in value]
        case dict():
            return {name: portable(inner, depth + 1) for name, inner in value.items()}
    return value
