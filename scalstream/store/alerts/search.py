"""What the search index is given for an alert, and how it is asked.

The index keeps no copy of what it was given, and deletes by being given the same again. So a change
to `entry` needs a migration that builds the index anew.
"""

import json
import re
import zlib
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from scalstream.refusals import RefusedError
from scalstream.store.alerts.keys import key_of

MOST_TERMS = 16
# Thai, Lao, Burmese, Khmer, kana and Han put no space between words, so each sign counts as one.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_TERM = re.compile(r'(-?)(?:["“„]([^"“”]*)["“”]?|(\S+))')


def entry(alert: Mapping[str, Any], campaign: int, repeated: bool) -> tuple[str, str]:
    """Its text; and its document's id and fields, with the tokens that filters look for.

    `alert` has the fields of an `Alert`. The other two are from its row.
    """
    words, of_campaign = alert["document_id"], (token if repeated else single_token)(campaign)
    tokens = f"{watch_token(alert['watch'])} {of_campaign} {id_token(alert['id'])}"
    if passed_on := alert.get("fields"):
        fields = [(name, each) for name, value in passed_on.items() for each in _values(value)]
        words = " ".join([words, *(value for _, value in fields)])
        tokens = " ".join([*(field_token(name, value) for name, value in fields), tokens])
    return _spaced(alert["text"]), f"{_spaced(words)} {tokens}"


def token(key: int) -> str:
    """It ends in a digit, which the stemmer leaves alone."""
    return f"{key:x}0"


def single_token(campaign: int) -> str:
    """For a campaign's alerts that are not `repeated`."""
    return f"qs{campaign:x}0"


def id_token(id: str) -> str:
    """Two ids may share one."""
    return f"qi{zlib.crc32(id.encode(errors='replace')):x}0"


@lru_cache(maxsize=1024)
def watch_token(watch: str) -> str:
    return token(key_of("watch", watch))


def field_token(name: str, value: str) -> str:
    return token(key_of("field", name, value))


def terms(query: str) -> tuple[list[str], list[str]]:
    """The phrases that must occur and those that must not, quoted so that none is an operator.

    >>> terms('NEAR "card dumps" -test')
    (['"NEAR"', '"card dumps"'], ['"test"'])
    """
    wanted: list[str] = []
    unwanted: list[str] = []
    for minus, phrase, word in _TERM.findall(query):
        if any(map(str.isalnum, text := phrase or word)):
            quoted = _spaced(text).replace('"', " ")
            (unwanted if minus else wanted).append(f'"{quoted}"')
    if query.strip() and not wanted:
        raise RefusedError("a search needs a word or a number to look for")
    if len(wanted) + len(unwanted) > MOST_TERMS:
        raise RefusedError(f"a search may have {MOST_TERMS} words or phrases")
    return wanted, unwanted


def _spaced(text: str) -> str:
    text = text.replace("\0", " ")
    return text if text.isascii() else _UNSPACED.sub(r" \g<0> ", text)


def _values(value: Any) -> Iterator[str]:
    """A list matches by any of its members."""
    for each in value if isinstance(value, list) else [value]:
        yield each if isinstance(each, str) else json.dumps(each, ensure_ascii=False)
