"""What the search index is given for an alert, and how it is asked.

The index keeps no copy of what it was given, and deletes by being given the same again. So a change
to `entry` needs a migration that builds the index anew.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from scalstream.messages import Alert
from scalstream.refusals import RefusedError
from scalstream.store.alerts.keys import campaign_key, key_of

MOST_TERMS = 16
# Thai, Lao, Burmese, Khmer, kana and Han put no space between words, so each sign counts as one.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_TERM = re.compile(r'(-?)(?:["“„]([^"“”]*)["“”]?|(\S+))')


def entry(alert: Alert) -> tuple[str, str]:
    """Its text; and its document's id and fields, with the tokens that filters look for."""
    fields = [(name, each) for name, value in alert.fields.items() for each in _values(value)]
    about = [
        _spaced(" ".join([alert.document_id, *(value for _, value in fields)])),
        *(field_token(name, value) for name, value in fields),
        watch_token(alert.watch),
        token(campaign_key(alert.watch, alert.campaign_id)),
    ]
    return _spaced(alert.text), " ".join(about)


def token(key: int) -> str:
    """It ends in a digit, which the stemmer leaves alone."""
    return f"{key:x}0"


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
