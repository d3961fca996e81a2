"""An English word list, which settles readings that the letters alone leave open."""

import re
from functools import cache, lru_cache
from itertools import groupby, product
from math import inf, log, prod

from scalstream.text.letters import LETTER_BY_DIGIT, unaccented

_LONGEST_WORD = 24
_MOST_READINGS = 64
_UNKNOWN_LETTER_COST = 14.0
_OPEN_TO_CHOICE = re.compile(r"[1I]|(.)\1\1")
_DIGITS_AS_LETTERS = str.maketrans(LETTER_BY_DIGIT)


@cache
def _costs() -> dict[str, float]:
    """Each word's negative log probability."""
    from spellchecker import SpellChecker  # 0.3 s that few texts need

    counts = SpellChecker(language="en").word_frequency.dictionary
    # The list gives its floor to a long tail of obscure words, which random letters would match.
    total, floor = sum(counts.values()), 50
    return {word: log(total / count) for word, count in counts.items() if count > floor}


def is_english(word: str) -> bool:
    return word.lower() in _costs()


def english_reading(word: str) -> str | None:
    """The commonest word that it may stand for, with digits, accents or stretched letters.

    >>> [english_reading(word) for word in ("K111", "bufffffér", "log4j")]
    ['kill', 'buffer', None]
    """
    plain = word.translate(unaccented())
    if len(plain) > 10 * _LONGEST_WORD:
        return None
    if not _OPEN_TO_CHOICE.search(plain):
        reading = plain.translate(_DIGITS_AS_LETTERS).lower()
        return reading if reading in _costs() else None
    return _likeliest_reading(plain)


@lru_cache(maxsize=1 << 12)
def _likeliest_reading(plain: str) -> str | None:
    # A capital I passes for l only among small letters.
    strokes = "1" if plain.isupper() or plain[0] == "I" else "1I"
    choices: list[list[str]] = []
    for character, run in groupby(plain):
        length = len(list(run))
        letters = (
            "il" if character in strokes else LETTER_BY_DIGIT.get(character, character.lower())
        )
        lengths = (length,) if length < 3 else (1, 2, 3)
        choices.append(["".join(each) for n in lengths for each in product(letters, repeat=n)])
    if prod(map(len, choices)) > _MOST_READINGS:
        return None
    costs = _costs()
    known = [reading for reading in map("".join, product(*choices)) if reading in costs]
    return min(known, key=costs.__getitem__, default=None)


def split_into_words(letters: str) -> list[str]:
    """The likeliest words of a text without spaces. Unknown stretches stay whole.

    >>> split_into_words("StolenCardsForSale")
    ['Stolen', 'Cards', 'For', 'Sale']
    """
    costs, plain = _costs(), letters.translate(unaccented()).translate(_DIGITS_AS_LETTERS).lower()
    if len(plain) != len(letters) or not plain.isascii():
        return [letters]
    # For each prefix: its cost, where its last word starts, and whether that word is known.
    best = [(0.0, 0, True)]
    for stop in range(1, len(plain) + 1):
        cost, start, known = best[-1]
        choice = (cost + _UNKNOWN_LETTER_COST, stop - 1 if known else start, False)
        for start in range(max(stop - _LONGEST_WORD, 0), stop):
            choice = min(choice, (best[start][0] + costs.get(plain[start:stop], inf), start, True))
        best.append(choice)
    words, stop = [], len(plain)
    while stop:
        words.append(letters[best[stop][1] : stop])
        stop = best[stop][1]
    return words[::-1]
