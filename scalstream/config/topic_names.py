"""Names of topics, and patterns for them."""

import re
from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import BeforeValidator, Field


def _name_or_pattern(given: object) -> str:
    if not isinstance(given, str) or not re.fullmatch(r"[A-Za-z0-9._*?-]{1,249}", given):
        raise ValueError(
            "may hold only letters, digits, '.', '_' and '-', up to 249, and the wildcards"
            " '*' and '?'. A pattern is not a regular expression"
        )
    return given


def _one_or_several(given: object) -> object:
    """Checked before the union, of which pydantic would report a fault once for each half."""
    if isinstance(given, list | tuple) and given:
        return tuple(dict.fromkeys(map(_name_or_pattern, given)))
    if not isinstance(given, str):
        raise ValueError("expected a topic's name, a pattern, or a list of at least one")
    return _name_or_pattern(given)


TopicName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")]
TopicPattern = Annotated[str, BeforeValidator(_name_or_pattern)]
TopicPatterns = Annotated[str | tuple[str, ...], BeforeValidator(_one_or_several)]

SEVERAL = "*"
"""The name of a source that is several topics. No topic can have it."""
TOPIC_FIELD = "_topic"
"""The path to the name of a document's topic."""


def is_pattern(name: str) -> bool:
    return "*" in name or "?" in name


def matches(topic: str, pattern: str) -> bool:
    """Kafka's and the registry's own topics begin with "_", and match only if that is spelt out.

    >>> matches("chat.eu", "chat.*"), matches("chats", "chat.*"), matches("_schemas", "*")
    (True, False, False)
    """
    return fnmatchcase(topic, pattern) and (pattern.startswith("_") or not topic.startswith("_"))


def selection_of(wanted: tuple[str, ...]) -> str:
    return " ".join(sorted(wanted))


def source_name(wanted: tuple[str, ...]) -> str:
    return wanted[0] if len(wanted) == 1 and not is_pattern(wanted[0]) else SEVERAL
