"""Hash one word of folded UTF-8, reading digits, accents and stretched letters as plain ones."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from scalstream.text.compiled import compiled, inlined
from scalstream.text.hashing import EMPTY, Bytes, Hash, decode, extend, hash_span
from scalstream.text.letters import LETTER_BY_DIGIT, unaccented
from scalstream.text.unicode import DIGIT, LETTER, character_kinds

Letters = NDArray[np.int32]

LOOK_AHEAD = 16
"""`packed` reads so many bytes, wherever the text ends."""
_STEM_LENGTH = 5
_STEM_MARK = 0x110000  # no code point, so that a stem is never mistaken for a word
_CODE_POINT, _IS_LETTER, _STANDS_IN = (1 << 21) - 1, 1 << 21, 1 << 22
_KEPT_BITS = np.array(
    [divmod((1 << 8 * size) - 1, 1 << 64)[::-1] for size in range(LOOK_AHEAD + 1)], np.uint64
)
_IS_STOP = np.array([not (byte < 128 and chr(byte).isalnum()) for byte in range(256)], np.uint8)


@cache
def word_letters() -> Letters:
    """For each code point of a word, the one hashed in its place, with two flags. Others have 0.

    `l` and `i` are one letter, since `1`, `I` and `|` may stand for either.
    """
    kinds = character_kinds()
    letters = np.arange(len(kinds), dtype=np.int32)
    for point, plain in (unaccented() | str.maketrans(LETTER_BY_DIGIT)).items():
        letters[point] = ord(plain.lower().replace("l", "i")) | _STANDS_IN
    letters[ord("l")] = ord("i")
    letters[kinds == LETTER] |= _IS_LETTER
    letters[(kinds != LETTER) & (kinds != DIGIT)] = 0
    return letters


@inlined
def hash_word(text: Bytes, start: int, letters: Letters) -> tuple[int, Hash, Hash, Hash]:
    """Where the word stops, and the hashes of its plain form, its stem and its spelling.

    A number's stem is `EMPTY`, as is the spelling of a word that is written plainly.
    """
    word = with_one = stem = EMPTY
    at, previous, previous_letter, repeats, stem_length, flags = start, 0, 0, 0, 0, 0
    while True:
        character, following = text[Hash(at)] + 0, at + 1
        if character >= 0x80:
            character, following = decode(text, at)
        entry = letters[Hash(character)] + 0
        if entry == 0:
            break
        letter, flags, at = entry & _CODE_POINT, flags | entry, following
        if repeats > 2 and character != previous and entry & _IS_LETTER:
            word = with_one  # as in `st000len`, while the digits that end `win2000` stay
        word, repeats = extend(word, letter), repeats + 1 if character == previous else 1
        if repeats == 1:
            with_one = word
        elif repeats > 2 and entry & _IS_LETTER:
            word, flags = with_one, flags | _STANDS_IN
        # A stretched letter may have been single or double, so a stem has no doubles.
        if letter != previous_letter and stem_length < _STEM_LENGTH:
            stem, stem_length = extend(stem, letter), stem_length + 1
        previous, previous_letter = character, letter
    if not flags & _IS_LETTER:
        return at, hash_span(text, start, at), EMPTY, EMPTY
    spelling = hash_span(text, start, at) if flags & _STANDS_IN else EMPTY
    return at, word, extend(stem, _STEM_MARK), spelling


@inlined
def find_stops(text: Bytes, length: int, stops: NDArray[np.int32]) -> None:
    """List the bytes that are no ASCII letter or digit. Without a branch, nothing is misguessed."""
    found = Hash(0)
    for at in range(length):
        stops[found] = at
        found += Hash(_IS_STOP[text[at]])


@inlined
def packed(text: Bytes, start: int, size: int) -> tuple[Hash, Hash]:
    """Up to `LOOK_AHEAD` bytes as two numbers."""
    first, second = _eight_bytes(text, start), _eight_bytes(text, start + 8)
    return first & _KEPT_BITS[Hash(size), 0], second & _KEPT_BITS[Hash(size), 1]


@compiled
def _eight_bytes(text: Bytes, start: int) -> Hash:
    together = Hash(0)
    for byte in range(8):
        together |= Hash(text[Hash(start) + Hash(byte)]) << Hash(8 * byte)
    return together
