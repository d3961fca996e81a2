"""Disguised text to plain text.

Styles, spacing, look-alikes and symbols are undone alike for the tokeniser and for an encoder.
Digits, accents and stretched letters may be genuine: the tokeniser hashes both readings, while
`undisguised` has to choose one.
"""

import re
from itertools import groupby

from scalstream.text.english import english_reading, is_english
from scalstream.text.letters import LETTER_BY_DIGIT, unaccented
from scalstream.text.lookalikes import without_lookalikes, without_styles
from scalstream.text.spacing import without_spacing
from scalstream.text.suspects import SPACING, STYLES, SYMBOLS
from scalstream.text.symbols import without_symbols

_WORD = re.compile(r"([^\W_]+)")
_ADDRESS_OR_VERSION = re.compile(r"((?<![\w.])(?:https?://|www\.|[vV]?\d+\.\d)\S*)")
_QUANTITY = re.compile(r"\d+[^\W\d]{1,2}|[^\W\d]+\d\d+|[^\W\d]{1,2}\d")  # 1st, win10, mp3
_STRETCHED = re.compile(r"([^\W\d])\1{3,}", re.IGNORECASE)
_DIGITS_AS_LETTERS = str.maketrans(LETTER_BY_DIGIT)
_RARE = 5
"""A change to at most one word in so many may be a mistake. More of them are a habit."""
_SHORTEST_TELLING = 4
"""Shorter words of any language are often English by chance."""


def undisguised(text: str) -> str:
    """Natural plain text, for a sentence encoder. Genuine text in any language mostly stays.

    >>> undisguised("S.t.o.l.e.n саrds and p@ssw0rds for saaaale, via log4j")
    'Stolen cards and passwords for sale, via log4j'
    >>> undisguised("La versión 2.1 está dañada. Обновите её.")
    'La versión 2.1 está dañada. Обновите её.'
    """
    text = without_spacing(text if text.isascii() else without_styles(text))
    parts = _ADDRESS_OR_VERSION.split(without_symbols(without_lookalikes(text)))
    split = [_WORD.split(part) for part in parts[::2]]
    plain = _plain_words({word for each in split for word in each[1::2]})
    parts[::2] = ("".join(plain.get(word, word) for word in each) for each in split)
    return "".join(parts)


def for_tokeniser(text: str, signs: int) -> str:
    """The text with all undone that the tokeniser cannot undo. `signs` say what to look for."""
    # Each step may uncover what a later one undoes.
    joined = text if text.isascii() else without_styles(text)
    if signs & (STYLES | SPACING):
        joined = without_spacing(joined)
    plain = without_symbols(without_lookalikes(joined) if signs & ~SYMBOLS else joined)
    if plain == joined:
        return plain
    words, plain_words = joined.split(), set(plain.split())
    changed = [word for word in words if word not in plain_words]
    return " ".join([plain, *changed]) if _RARE * len(changed) <= len(words) else plain


def _plain_words(words: set[str]) -> dict[str, str]:
    """What to write for each of a text's words that is disguised."""
    words = {word for word in words if not word.isdigit()}
    readings = {word: english_reading(word) for word in words if not is_english(word)}
    telling = [word for word in words if len(word) >= _SHORTEST_TELLING]
    in_english = 2 * sum(readings.get(word, word) is not None for word in telling) > len(telling)

    def is_habit(odd: list[str]) -> bool:
        return len(odd) > 1 and _RARE * len(odd) > len(telling)

    confirmed = [word for word in telling if readings.get(word)]
    digits_are_letters = is_habit([word for word in confirmed if not word.isalpha()]) or (
        2 * sum(map(_has_inner_digit, telling)) > max(len(telling), 4)
    )
    accents_are_noise = in_english and is_habit([word for word in confirmed if not word.isascii()])

    plain = {}
    for word in words:
        reading = readings.get(word)
        is_genuine = (
            (not word.isascii() and not in_english)
            or (not digits_are_letters and bool(_QUANTITY.fullmatch(word)))
            or (word.isascii() and word.isalpha() and _is_abbreviation(word))
        )
        if reading and not is_genuine:
            plain[word] = _cased(reading, word)
        elif word in readings:
            guess = word.translate(unaccented()) if accents_are_noise else word
            guess = guess.translate(_DIGITS_AS_LETTERS) if digits_are_letters else guess
            plain[word] = _STRETCHED.sub(r"\1", guess) if len(set(guess)) > 1 else guess
    return plain


def _has_inner_digit(word: str) -> bool:
    return "2" not in word and not word.strip("0123456789").isalpha()


def _is_abbreviation(word: str) -> bool:
    """Such as `www`, `IEEE` and `viii`."""
    return len(word) <= 4 and (word.isupper() or len(list(groupby(word))) <= 2)


def _cased(reading: str, word: str) -> str:
    return reading.upper() if word.isupper() else reading.title() if word[0].isupper() else reading
