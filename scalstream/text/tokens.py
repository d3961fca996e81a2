"""Cut folded UTF-8 into tokens, and hash each to a feature.

| Token | Example |
|---|---|
| word, in plain letters | `overflows`, also for `0verfl0ws` and `övérflooows` |
| spelling: a word as written, where that differs | `log4j`, `está` |
| stem: the start of a word, with no letter doubled | `overf` |
| phrase: two stems in a row | `bufer overf` |
| name: words joined by one of `-._` | `cve-2021-44228`, `10.0.0.1`, `example.org` |
| address: names joined by URL punctuation | `eve@example.org`, `https://example.org/a?b=c` |
| a character, and a pair, of a script without spaces | `漏`, `漏洞` |
| emoji or other symbol | `💣` |
"""

import numpy as np
from numpy.typing import NDArray

from scalstream.text.compiled import compiled, inlined
from scalstream.text.hashing import (
    EMPTY,
    FIRST_PHRASE,
    Bytes,
    Hash,
    decode,
    extend,
    feature_of,
    hash_span,
)
from scalstream.text.unicode import ADDRESS_JOINER, NAME_JOINER, SEPARATOR, SYMBOL, UNSPACED
from scalstream.text.words import LOOK_AHEAD, Letters, find_stops, hash_word, packed

MOST_TOKENS_PER_BYTE = 3
_MOST_CACHED = 1 << 14
_ENTRY = 5
"""A cached word's bytes in two numbers, and its three hashes."""


@compiled
def word_cache(total_bytes: int) -> NDArray[Hash]:
    """Room for `tokenise` to keep the hashes of recent words."""
    entries = 16
    while entries < min(total_bytes // 4, _MOST_CACHED):
        entries *= 2
    return np.zeros((entries, _ENTRY), np.uint64)


@inlined
def tokenise(
    text: Bytes,
    length: int,
    kinds: Bytes,
    letters: Letters,
    cache: NDArray[Hash],
    stops: NDArray[np.int32],
    tokens: NDArray[np.int32],
) -> int:
    """Write the tokens' features to `tokens` and return their number.

    The text's `length` bytes end with a space, and `LOOK_AHEAD` more can be read. `tokens` has
    `MOST_TOKENS_PER_BYTE` places for each byte.
    """
    find_stops(text, length, stops)
    found = at = next_stop = 0
    previous_stem = name = EMPTY
    word_stop = name_start = name_words = address_start = address_names = previous_unspaced = 0
    while at < length:
        word_start, word, stem, spelling = at, EMPTY, EMPTY, EMPTY
        at, next_stop = stops[Hash(next_stop)] + 0, next_stop + 1
        size = at - word_start
        character, following = text[Hash(at)] + 0, at + 1
        if character >= 0x80 or size > LOOK_AHEAD:
            at, word, stem, spelling = hash_word(text, word_start, letters)
            character, following = text[Hash(at)] + 0, at + 1
            if character >= 0x80:
                character, following = decode(text, at)
            while following < length and stops[Hash(next_stop)] < following:
                next_stop += 1
        elif size:
            first, second = packed(text, word_start, size)
            slot = (extend(first + second, 0) >> Hash(48)) & Hash(len(cache) - 1)
            if (cache[slot, 0] != first) | (cache[slot, 1] != second):
                cache[slot, 0], cache[slot, 1] = first, second
                _, cache[slot, 2], cache[slot, 3], cache[slot, 4] = hash_word(
                    text, word_start, letters
                )
            word, stem, spelling = cache[slot, 2], cache[slot, 3], cache[slot, 4]

        kind, ends_word = kinds[Hash(character)], at > word_start
        if ends_word:
            if spelling != EMPTY:
                tokens[Hash(found)] = FIRST_PHRASE + feature_of(spelling)
                found += 1
            # All three are written, and those that count are kept: a branch would cost more.
            tokens[Hash(found)], tokens[Hash(found + 1)] = feature_of(word), feature_of(stem)
            tokens[Hash(found + 2)] = FIRST_PHRASE + feature_of(extend(previous_stem, 0) + stem)
            found += 1 + (stem != EMPTY) + ((stem != EMPTY) & (previous_stem != EMPTY))
            previous_stem, previous_unspaced = stem, 0
            if kind == SEPARATOR and not name_words | address_names:
                at = following
                continue
            if name_words == 0:
                name_start, name = word_start, EMPTY
            name = extend(name + word, text[Hash(word_start - 1)] if name_words else 0)
            name_words, word_stop = name_words + 1, at
        if name_words and not (kind == NAME_JOINER and ends_word):
            if name_words > 1:
                tokens[Hash(found)] = feature_of(name)
                found += 1
            if address_names == 0:
                address_start = name_start
            address_names, name_words = address_names + 1, 0
        if address_names and kind != NAME_JOINER and kind != ADDRESS_JOINER:
            if address_names > 1:
                tokens[Hash(found)] = feature_of(hash_span(text, address_start, word_stop))
                found += 1
            address_names = 0

        if kind == UNSPACED or kind == SYMBOL:  # noqa: SIM109
            tokens[Hash(found)] = feature_of(extend(EMPTY, character))
            found += 1
        if kind == UNSPACED and previous_unspaced:
            tokens[Hash(found)] = feature_of(extend(extend(EMPTY, previous_unspaced), character))
            found += 1
        previous_unspaced = character if kind == UNSPACED else 0
        at = following
    return found
