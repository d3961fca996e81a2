"""Validation errors in a user's words. Values are never repeated: they may be secret."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError

_MOST_PROBLEMS = 5
_LISTS_OF_TABLES = ("watches", "http.tokens", "notifications.webhooks", "notifications.apprise")
_MESSAGES = {
    "missing": "is required",
    "model_type": "should be a table",
    "dict_type": "should be a table",
    "tuple_type": "should be a list",
    "string_too_short": "is empty",
}
_PATTERNS = {
    r"\S": "is blank",
    r"^[A-Za-z]+$": "may hold only letters",
    r"^[ -~]+$": "may hold only printable ASCII",
    r"^[A-Za-z0-9._-]{1,249}$": "may hold only letters, digits, '.', '_' and '-', up to 249",
    r"^[^\x00-\x1f\x7f]+$": "may hold no line break, tab or other control character",
}


def dotted(location: Sequence[str | int]) -> str:
    """
    >>> dotted(("watches", 0, "query"))
    'watches[0].query'
    """
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in location)
    return "".join(steps).removeprefix(".")


def suggestion(name: str, known: Iterable[str]) -> str:
    """The nearest known name, as the end of a sentence. A misplaced name is found too.

    >>> suggestion("prot", ["window", "http.port"])
    ' (did you mean http.port?)'
    """
    known = list(known)
    table, _, last = name.lower().rpartition(".")
    beside = [path for path in known if path.rpartition(".")[0] == table]
    for paths, cutoff in ((beside, 0.8), (known, 0.9), (beside, 0.55), (known, 0.7)):
        by_last = {path.rpartition(".")[2]: path for path in reversed(paths)}
        if close := get_close_matches(last, by_last, n=1, cutoff=cutoff):
            return f" (did you mean {by_last[close[0]]}?)"
    return ""


def in_plain_words(fault: Mapping[str, Any]) -> str:
    """One of pydantic's errors, without the regular expression that it may quote."""
    message: str = fault["msg"].removeprefix("Value error, ")
    return _PATTERNS.get(fault.get("ctx", {}).get("pattern", ""), message)


def describe(error: ValidationError, known: Sequence[str] = ()) -> str:
    """One line that names each wrong field. `known` holds the dotted names to suggest."""
    details = error.errors(include_input=False, include_url=False)
    problems = []
    for detail in details[:_MOST_PROBLEMS]:
        name = dotted(detail["loc"])
        if detail["type"] == "extra_forbidden":
            plain = ".".join(step for step in detail["loc"] if isinstance(step, str))
            problems.append(f"unknown setting {name}{suggestion(plain, known)}")
        elif detail["type"] == "tuple_type" and name in _LISTS_OF_TABLES:
            problems.append(f"write [[{name}]], with double brackets, above each one")
        elif detail["type"] == "too_long":
            problems.append(f"{name}: the limit is {detail['ctx']['max_length']:,}")
        elif detail["type"] in _MESSAGES:
            problems.append(f"{name or 'the value'} {_MESSAGES[detail['type']]}")
        elif rule := _PATTERNS.get(detail.get("ctx", {}).get("pattern", "")):
            problems.append(f"{name} {rule}")
        else:
            message = detail["msg"].removeprefix("Value error, ").removeprefix("Input ")
            problems.append(f"{name}: {message}" if name else message)
    if len(details) > _MOST_PROBLEMS:
        problems.append(f"and {len(details) - _MOST_PROBLEMS} more")
    return "; ".join(problems)
