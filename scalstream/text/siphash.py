"""SipHash-2-4 (Aumasson and Bernstein), a keyed hash that compiled code can call."""

import numpy as np
from numpy.typing import NDArray

from scalstream.text.compiled import compiled, inlined

Word = np.uint64
State = tuple[Word, Word, Word, Word]


@compiled
def _rotate(word: Word, bits: int) -> Word:
    return (word << Word(bits)) | (word >> Word(64 - bits))


@compiled
def _round(state: State) -> State:
    a, b, c, d = state
    a, c = a + b, c + d
    b, d = _rotate(b, 13) ^ a, _rotate(d, 16) ^ c
    a, c = _rotate(a, 32) + d, c + b
    return a, _rotate(b, 17) ^ c, _rotate(c, 32), _rotate(d, 21) ^ a


@compiled
def _begin(key0: Word, key1: Word) -> State:
    return (
        key0 ^ Word(0x736F6D6570736575),
        key1 ^ Word(0x646F72616E646F6D),
        key0 ^ Word(0x6C7967656E657261),
        key1 ^ Word(0x7465646279746573),
    )


@compiled
def _absorb(state: State, word: Word) -> State:
    a, b, c, d = _round(_round((state[0], state[1], state[2], state[3] ^ word)))
    return a ^ word, b, c, d


@compiled
def _finish(state: State, tail: Word, length: int) -> Word:
    a, b, c, d = _absorb(state, tail | (Word(length) << Word(56)))
    a, b, c, d = _round(_round(_round(_round((a, b, c ^ Word(0xFF), d)))))
    return a ^ b ^ c ^ d


@compiled
def _little_endian(data: NDArray[np.uint8], start: int, length: int) -> Word:
    word = Word(0)
    for byte in range(length):
        word |= Word(data[Word(start + byte)]) << Word(8 * byte)
    return word


@inlined
def siphash(data: NDArray[np.uint8], key0: Word, key1: Word) -> Word:
    state = _begin(key0, key1)
    left_over = len(data) % 8
    for start in range(0, len(data) - left_over, 8):
        state = _absorb(state, _little_endian(data, start, 8))
    return _finish(state, _little_endian(data, len(data) - left_over, left_over), len(data))


@compiled
def _hash_each(values: NDArray[Word], key0: Word, key1: Word) -> NDArray[Word]:
    hashes = np.empty(len(values), Word)
    for index in range(len(values)):
        hashes[index] = _finish(_absorb(_begin(key0, key1), values[index]), Word(0), 8)
    return hashes


def hash_words(values: NDArray[Word], key: tuple[int, int]) -> NDArray[Word]:
    """The SipHash of each value's eight little-endian bytes."""
    return _hash_each(np.ascontiguousarray(values, Word), Word(key[0]), Word(key[1]))
