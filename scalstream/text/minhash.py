"""MinHash signatures (Broder, 1997) of a text's words, less its links, mentions and numbers."""

import numpy as np
from numpy.typing import NDArray

from scalstream.text.compiled import inlined
from scalstream.text.hashing import Bytes, Hash, extend

Signatures = NDArray[np.uint16]
"""A row for each text. Two rows agree in about the share of words that their texts share."""

HASHES = 32
_MULTIPLIERS = np.random.default_rng(0).integers(1 << 31, size=HASHES).astype(np.uint32) * 2 + 1
_SPACE, _AT, _SLASH, _SMALL_A, _ZERO = b" @/a0"
_UNSPACED_LEAD = 0xE3
"""UTF-8 from this first byte on is mostly in scripts without spaces, which are read in pairs."""
_NONE = np.uint32(0xFFFFFFFF)


@inlined
def sign(text: Bytes, key: Hash, least: NDArray[np.uint32], signature: Signatures) -> None:
    """`text` is folded, and ends with a space. `least` is room to work in. No words give zeros."""
    for place in range(HASHES):
        least[place] = _NONE
    word, letters, skipped, pair = key, 0, False, Hash(0)
    for byte in text:
        if np.uint8(byte - _SMALL_A) < 26:
            word, letters = extend(word, byte), letters + 1
        elif np.uint8(byte - _ZERO) < 10:
            word = extend(word, byte)
        elif byte == _SPACE:
            if letters and not skipped:
                _add(word, least)
            word, letters, skipped = key, 0, False
        elif byte >= 0x80:
            pair = (pair << Hash(8)) | Hash(byte)
            if 0xF0 > np.uint8(pair >> Hash(16)) >= _UNSPACED_LEAD:
                _add(extend(key, int(np.int64(pair & Hash((1 << 48) - 1)))), least)
                word, letters, skipped = key, 0, False
            elif byte < _UNSPACED_LEAD:
                word, letters = extend(word, byte), letters + (byte >= 0xC0)
        else:
            skipped |= (byte == _AT) | (byte == _SLASH)
    for place in range(HASHES):
        signature[place] = np.uint16(least[place] ^ (least[place] >> np.uint32(16)))


@inlined
def _add(word: Hash, least: NDArray[np.uint32]) -> None:
    mixed = np.uint32(((word ^ (word >> Hash(32))) * Hash(0xD6E8FEB86659FD93)) >> Hash(32))
    for place in range(HASHES):
        least[place] = min(least[place], np.uint32(mixed * _MULTIPLIERS[place]))
