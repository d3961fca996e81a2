"""Verdicts as labelling tools and spreadsheets export them."""

import re
from collections.abc import Collection, Iterable
from typing import Any

from scalstream.transport.decoding.parsing import unquoted
from scalstream.transport.tables.table import plain_name

VERDICT_NAMES = (
    *("verdict", "label", "labels", "relevant", "is_relevant", "relevance", "judgment"),
    *("judgement", "answer", "annotation", "choice", "choices", "decision", "class", "sentiment"),
)
"""What a column of verdicts is commonly called."""
_OWN = ("relevant", "not_relevant", "skip", "retract")
_VERDICTS = {
    **{name: name for name in _OWN},
    **dict.fromkeys(("yes", "y", "true", "t", "1", "accept", "accepted"), "relevant"),
    **dict.fromkeys(("no", "n", "false", "f", "0", "reject", "rejected"), "not_relevant"),
    **dict.fromkeys(("irrelevant", "non_relevant", "nonrelevant", "notrelevant"), "not_relevant"),
    **dict.fromkeys(("skipped", "ignore", "unsure"), "skip"),
}
_MISSING = ("", "nan", "na", "n/a", "#n/a", "null", "<na>", "\\n")
_WHOLE_NUMBER = re.compile(r"\+?(-?\d+)([.,]0*)?(e[+-]?0+)?", re.IGNORECASE)
_PYTHON_LIST = re.compile(r"\[\s*('[^']*',?\s*)*\]")
_BARE_LIST = re.compile(r"[\[{](.*)[\]}]")
_BETWEEN_CLASSES = re.compile(r"[,;|#]")
_WRAPPERS = ("choices", "labels", "label", "value")


def classes_in(value: Any) -> list[str]:
    """What a row was given, however it is wrapped.

    >>> classes_in([[{"choices": ["Spam"]}]]), classes_in(1.0), classes_in("['a', 'b']")
    (['Spam'], ['1'], ['a', 'b'])
    """
    match value := unquoted(value):
        case None:
            return []
        case list():
            return [name for item in value for name in classes_in(item)]
        case dict():
            names = [name for name in _WRAPPERS if name in value] or list(value)
            if len(names) > 1 and names[0] not in _WRAPPERS:
                raise ValueError("the verdict is an object; name a field of it with --verdict")
            return classes_in(value[names[0]]) if names else []
        case str() if _PYTHON_LIST.fullmatch(value):
            return classes_in(re.findall(r"'([^']*)'", value))
        case str() if inside := _BARE_LIST.fullmatch(value):
            return classes_in([name.strip(' "') for name in inside[1].split(",")])
    text = str(value).strip()
    if whole := _WHOLE_NUMBER.fullmatch(text):
        return [whole[1]]
    return [] if text.casefold() in _MISSING else [text]


def class_key(name: str) -> str:
    """The same for every spelling of a class."""
    return name if name[1:].isdecimal() else plain_name(name).rstrip(".")


def keys_in(classes: Iterable[str]) -> set[str]:
    """A table's cell may hold several classes, as in "spam; scam"."""
    return {class_key(part) for name in classes for part in (name, *_BETWEEN_CLASSES.split(name))}


def verdicts_of(classes: list[str], relevant: Collection[str]) -> set[str]:
    """With `relevant`, those classes are relevant and all others are not. Raises ValueError."""
    keys = {class_key(name): name for name in classes}
    if relevant and keys:
        if not keys_in(classes).isdisjoint(relevant):
            return {"relevant"}
        return {"skip" if all(_VERDICTS.get(key) == "skip" for key in keys) else "not_relevant"}
    for key, name in keys.items():
        if key not in _VERDICTS:
            raise ValueError(
                f"verdict: should be relevant or not_relevant, yes or no, 1 or 0,"
                f" not {name[:40]!r}; name your own classes that count as relevant with --relevant"
            )
    return {_VERDICTS[key] for key in keys}
