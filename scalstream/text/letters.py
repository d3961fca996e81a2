"""The plain letter that an accented or styled letter, or a digit, stands for."""

import re
import unicodedata
from functools import cache

LETTER_BY_DIGIT = dict(zip("013456789", "oieasgtbg", strict=True))

STYLED_BLOCKS = (
    (0x249C, 0x24B5),  # in brackets
    (0x1F110, 0x1F189),  # in brackets, squares and dark circles
    (0x1F1E6, 0x1F1FF),  # the halves of flags
)
STRAY_MARKS = (
    (0x0300, 0x036F),
    (0x0483, 0x0489),
    (0x0640, 0x0640),  # Arabic's stretching stroke
    (0x1AB0, 0x1AFF),
    (0x1DC0, 0x1DFF),
    (0x20D0, 0x20FF),
    (0xFE20, 0xFE2F),
)
"""Marks that few languages need, once those that can have joined their letter."""

# Enclosed letters, small capitals, and letters with a stroke or hook, which NFKC leaves alone.
_LATIN_NAME = re.compile(
    r"(?:LATIN|REGIONAL INDICATOR SYMBOL) (SMALL )?(?:CAPITAL )?LETTER (SMALL CAPITAL )?"
    r"(?:DOTLESS |SCRIPT |OPEN |REVERSED )?([A-Z])(?: WITH .+)?$"
)
_ALPHABET_BLOCKS = (range(0xC0, 0x530), range(0x1E00, 0x2000))  # Latin, Greek and Cyrillic


def latin_letter(character: str) -> str | None:
    """The ASCII letter in its Unicode name.

    >>> [latin_letter(character) for character in "øᴀ🅑я"]
    ['o', 'a', 'B', None]
    """
    named = _LATIN_NAME.search(unicodedata.name(character, ""))
    return named and (named[3].lower() if named[1] or named[2] else named[3])


def is_latin_spelling(character: str) -> bool:
    """A Latin letter that some language spells with, and not one that imitates another."""
    name = unicodedata.name(character, "")
    is_accented = name.startswith("LATIN") and " WITH " in name
    return is_accented or character.isascii() or character in "ıæÆœŒßþÞðÐəƏ"


@cache
def unaccented() -> dict[int, str]:
    """A table for `str.translate`. It leaves out scripts whose marks are letters, as in Hindi."""
    letters = [chr(point) for block in _ALPHABET_BLOCKS for point in block if chr(point).isalpha()]
    bases = {each: latin_letter(each) or unicodedata.normalize("NFD", each)[0] for each in letters}
    return {ord(each): base for each, base in bases.items() if base != each}
