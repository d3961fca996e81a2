"""Characters to hashes, and hashes to features."""

import numpy as np
from numpy.typing import NDArray

from scalstream.text.compiled import compiled, inlined

Bytes = NDArray[np.uint8]
Hash = np.uint64

FEATURES = 1 << 20
FIRST_PHRASE = FEATURES // 2
"""Phrases and spellings have the features from here up, so that they can weigh less."""
EMPTY = Hash(0xCBF29CE484222325)


@compiled
def extend(token: Hash, character: int) -> Hash:
    return (token ^ Hash(character)) * Hash(0x9E3779B97F4A7C15)


@compiled
def feature_of(token: Hash) -> np.int32:
    mixed = (token ^ (token >> Hash(32))) * Hash(0xD6E8FEB86659FD93)
    return np.int32((mixed >> Hash(40)) % Hash(FIRST_PHRASE))


@inlined
def decode(text: Bytes, at: int) -> tuple[int, int]:
    """The code point of several bytes at `at`, and where the next one starts."""
    lead = text[at]
    length = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    character = lead & (0x7F >> length)
    for position in range(at + 1, at + length):
        character = (character << 6) | (text[Hash(position)] & 0x3F)
    return character, at + length


@inlined
def hash_span(text: Bytes, start: int, stop: int) -> Hash:
    token = EMPTY
    for position in range(start, stop):
        token = extend(token, text[Hash(position)])
    return token
