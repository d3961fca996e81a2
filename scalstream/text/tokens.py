"""Cut folded UTF-8 into tokens, and hash each to a feature.

| Token | Example |
|---|---|
| word | `overflows` |
| stem: the start of a word | `overf` |
| phrase: two stems in a row | `buffe overf` |
| name: words joined by one of `-._` | `cve-2021-44228`, `10.0.0.1`, `example.org` |
| address: names joined by URL punctuation | `eve@example.org`, `https://example.org/a?b=c` |
| a character, and a pair, of a script without spaces | `漏`, `漏洞` |
| emoji or other symbol | `💣` |
"""

import numpy as np
from numpy.typing import NDArray

from scalstream.text.compiled import compiled
from scalstream.text.unicode import (
    ADDRESS_JOINER,
    DIGIT,
    LETTER,
    NAME_JOINER,
    SEPARATOR,
    SYMBOL,
    UNSPACED,
)

Bytes = NDArray[np.uint8]
Hash = np.uint64

FEATURES = 1 << 20
FIRST_PHRASE = FEATURES // 2
"""Phrases have the features from here up to themselves, so that they can weigh less."""
MOST_TOKENS_PER_BYTE = 2
_STEM_LENGTH = 5
_EMPTY = Hash(0xCBF29CE484222325)
_STEM_MARK = 0x110000  # no code point, so that a stem is never mistaken for a word


@compiled
def _extend(token: Hash, character: int) -> Hash:
    return (token ^ Hash(character)) * Hash(0x9E3779B97F4A7C15)


@compiled
def _feature(token: Hash) -> np.int32:
    mixed = (token ^ (token >> Hash(32))) * Hash(0xD6E8FEB86659FD93)
    return np.int32((mixed >> Hash(40)) % Hash(FIRST_PHRASE))


@compiled
def _decode(text: Bytes, at: int) -> tuple[int, int]:
    """The code point of several bytes at `at`, and where the next one starts."""
    lead = text[at]
    length = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    character = lead & (0x7F >> length)
    for position in range(at + 1, at + length):
        character = (character << 6) | (text[Hash(position)] & 0x3F)
    return character, at + length


@compiled
def _hash_span(text: Bytes, start: int, stop: int) -> Hash:
    token = _EMPTY
    for position in range(start, stop):
        token = _extend(token, text[Hash(position)])
    return token


@compiled
def tokenise(text: Bytes, kinds: Bytes, tokens: NDArray[np.int32]) -> int:
    """Write the tokens' features to `tokens` and return their number.

    `text` ends with a space, and `tokens` has `MOST_TOKENS_PER_BYTE` places for each of its bytes.
    """
    found = at = 0
    previous_stem = _EMPTY
    word_stop = name_start = name_words = address_start = address_names = previous_unspaced = 0
    while at < len(text):
        word, stem, word_start, word_length, kinds_seen = _EMPTY, _EMPTY, at, 0, 0
        while True:  # to the next character that belongs to no word
            character, following = text[Hash(at)] + 0, at + 1
            if character >= 0x80:
                character, following = _decode(text, at)
            kind = kinds[Hash(character)]
            if kind != LETTER and kind != DIGIT:
                break
            word = _extend(word, character)
            stem = word if word_length < _STEM_LENGTH else stem
            word_length, kinds_seen, at = word_length + 1, kinds_seen | kind, following

        ends_word = word_length > 0
        if ends_word:
            # All three are written, and those that count are kept: a branch would cost more.
            spelt, stem = kinds_seen == LETTER, _extend(stem, _STEM_MARK)
            tokens[Hash(found)], tokens[Hash(found + 1)] = _feature(word), _feature(stem)
            tokens[Hash(found + 2)] = FIRST_PHRASE + _feature(_extend(previous_stem, 0) + stem)
            found += 1 + spelt + (spelt & (previous_stem != _EMPTY))
            previous_stem, previous_unspaced = stem if spelt else _EMPTY, 0
            if kind == SEPARATOR and not name_words | address_names:
                at = following
                continue
            if name_words == 0:
                name_start = word_start
            name_words, word_stop = name_words + 1, at
        if name_words and not (kind == NAME_JOINER and ends_word):
            if name_words > 1:
                tokens[Hash(found)] = _feature(_hash_span(text, name_start, word_stop))
                found += 1
            if address_names == 0:
                address_start = name_start
            address_names, name_words = address_names + 1, 0
        if address_names and kind != NAME_JOINER and kind != ADDRESS_JOINER:
            if address_names > 1:
                tokens[Hash(found)] = _feature(_hash_span(text, address_start, word_stop))
                found += 1
            address_names = 0

        if kind == UNSPACED or kind == SYMBOL:  # noqa: SIM109
            tokens[Hash(found)] = _feature(_extend(_EMPTY, character))
            found += 1
        if kind == UNSPACED and previous_unspaced:
            tokens[Hash(found)] = _feature(_extend(_extend(_EMPTY, previous_unspaced), character))
            found += 1
        previous_unspaced = character if kind == UNSPACED else 0
        at = following
    return found
