"""Symbols in place of letters: `p@$$word`, `k!ll`."""

import re
from collections.abc import Iterator

from scalstream.text.english import english_reading

# `1` leaves the choice between `i` and `l` open.
_AS_LETTERS = str.maketrans("@$!|+€£¡", "as11tel1")
_FROM_SYMBOL = re.compile(r"[@$!|+€£¡](?:[^\W_]|[@$!|+€£¡])*+")
_IN_WORD = re.compile(r"[@$!|€£¡][^\W\d_]|[^\W\d_](?:[@$|€£¡]|!\d)")
_BETWEEN_LETTERS = re.compile(r"[a-z][@$€]+[a-z]")
_DOMAIN = re.compile(r"(?:-[\w-]{1,60})?\.[a-z]{2}")
_FEWEST_FOR_HABIT = 2


def without_symbols(text: str) -> str:
    """Symbols as letters, where that gives a word or the text makes a habit of it.

    >>> without_symbols("@ann: $5 for a p@$$word! Ask eve@example.org")
    '@ann: $5 for a password! Ask eve@example.org'
    """
    words = dict(_words_with_symbols(text))
    certain = set(filter(_is_disguised, words.values()))
    parts, done = [], 0
    for start, word in words.items():
        is_habit = len(certain) >= _FEWEST_FOR_HABIT and any(map(str.isalpha, word))
        if is_habit or word in certain:
            parts += [text[done:start], word.translate(_AS_LETTERS)]
            done = start + len(word)
    return "".join([*parts, text[done:]])


def _words_with_symbols(text: str) -> Iterator[tuple[int, str]]:
    """Where each starts, and the word less any exclamation marks at its end."""
    for rest in _FROM_SYMBOL.finditer(text):
        start, stop = rest.span()
        while start and text[start - 1].isalnum():
            start -= 1
        word = text[start:stop].rstrip("!")
        is_address = "@" in word[1:] and _DOMAIN.match(text, stop)
        if not is_address and not word.endswith("++"):
            yield start, word


def _is_disguised(word: str) -> bool:
    if len(word) < 3 or not _IN_WORD.search(word):
        return False
    return bool(_BETWEEN_LETTERS.search(word) or english_reading(word.translate(_AS_LETTERS)))
