"""A quick search for signs of disguise, which spares most texts the work of undoing it."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scalstream.text.compiled import compiled, inlined
from scalstream.text.hashing import Bytes, decode
from scalstream.text.letters import STRAY_MARKS, STYLED_BLOCKS, is_latin_spelling
from scalstream.text.unicode import DIGIT, LETTER, UNSPACED, character_kinds

STYLES, SPACING, LOOKALIKES, SYMBOLS = 1, 2, 4, 8

_SPACE, _BANG, _DOLLAR, _SLASH, _ZERO, _COLON, _OTHER, _AT, _SMALL_A, _SMALL_X, _BAR = (
    b" !$/0:?@ax|"
)
_FOREIGN, _STYLED = b"\xfe\xff"
_SMALL_CAPITALS = ((0x250, 0x2AF), (0x1D00, 0x1D2F), (0xA730, 0xA7AF))
_STEP = 64
"""Lengths are rounded up to this, which leaves no bytes to take singly."""
_MARGIN = 5
"""The widest separator, the letter beyond it, and that letter's neighbour."""


def signs_of_disguise(data: Bytes, lengths: NDArray[np.int64]) -> Bytes:
    """For each text in folded UTF-8, a sum of `STYLES`, `SPACING`, `LOOKALIKES` and `SYMBOLS`."""
    return _signs(data, lengths, _shapes())


@cache
def _shapes() -> Bytes:
    """For each code point, an ASCII character that plays the same part, or a marker."""
    kinds = character_kinds()
    shapes = np.full(len(kinds), _OTHER, np.uint8)
    shapes[kinds == LETTER], shapes[kinds == DIGIT] = _FOREIGN, _ZERO
    shapes[kinds == UNSPACED] = _SMALL_A
    for first, last in (*STYLED_BLOCKS, *STRAY_MARKS, *_SMALL_CAPITALS):
        shapes[first : last + 1] = _STYLED
    latin = [*range(0xC0, 0x2B0), *range(0x1E00, 0x1F00)]
    shapes[[point for point in latin if is_latin_spelling(chr(point))]] = _SMALL_A
    shapes[[ord(symbol) for symbol in "€£¡"]] = _DOLLAR
    return shapes


@compiled
def _signs(data: Bytes, lengths: NDArray[np.int64], shapes: Bytes) -> Bytes:
    signs = np.zeros(len(lengths), np.uint8)
    room = (lengths.max() if len(lengths) else 0) + 3 * _STEP
    padded, alone = np.full(room, _SPACE, np.uint8), np.zeros(room, np.uint8)
    inside, read = padded[_MARGIN:], 0
    # For ASCII no loop has a branch, so each takes many bytes at a step.
    for row, length in enumerate(lengths):
        text, bits = data[read : read + length], np.uint8(0)
        read += length
        for at in range(length):
            inside[at], bits = text[at], np.uint8(bits | text[at])
        if bits >= 0x80:
            length, signs[row] = _write_shapes(text, shapes, inside)
        inside[length : length + 2 * _STEP] = _SPACE
        alone[length + _MARGIN : length + 3 * _STEP] = 0
        steps = (length + 3 * _MARGIN) // _STEP + 1
        signs[row] |= SYMBOLS * _mark_alone(padded, steps * _STEP, alone)
        signs[row] |= SPACING * _has_three_alone(padded, steps * _STEP, alone)
    return signs


@compiled
def _write_shapes(text: Bytes, shapes: Bytes, written: Bytes) -> tuple[int, int]:
    """Write a byte for each character. Return their number, and the signs met on the way."""
    at = length = signs = foreign = latin = 0
    previous = _SPACE
    while at < len(text):
        shape, following = text[np.uint64(at)] + 0, at + 1
        if shape >= 0x80:
            character, following = decode(text, at)
            shape = shapes[character] + 0
        is_foreign = shape == _FOREIGN
        if is_foreign != (previous == _FOREIGN):
            neighbour = previous if is_foreign else shape
            signs |= LOOKALIKES * (_is_letter(neighbour) | _is_digit(neighbour))
        signs |= STYLES * (shape == _STYLED)
        foreign, latin = foreign + is_foreign, latin + _is_letter(shape)
        written[np.uint64(length)] = _SMALL_A if is_foreign else shape
        at, length, previous = following, length + 1, shape
    return length, signs | LOOKALIKES * (0 < foreign < 2 * latin)


@compiled
def _is_letter(byte: int) -> Any:
    return np.uint8((byte | 32) - _SMALL_A) < 26


@compiled
def _is_digit(byte: int) -> Any:
    return np.uint8(byte - _ZERO) < 10


@inlined
def _mark_alone(text: Bytes, length: int, alone: Bytes) -> bool:
    """Mark a lone letter 3, and a digit, symbol or `x` 1. Say if a symbol may be a letter."""
    has_symbol = np.uint8(0)
    for at in range(length):
        before, own, after = text[at], text[at + 1], text[at + 2]
        is_bang = own == _BANG
        is_symbol = (own == _AT) | (own == _DOLLAR) | (own == _BAR) | is_bang
        ends_word = _is_letter(before) & (_is_digit(after) | ~is_bang)
        starts_word = _is_letter(after) & ((own != _AT) | _is_digit(before))  # not a mention
        has_symbol = np.uint8(has_symbol | (is_symbol & (starts_word | ends_word)))
        in_word = _is_letter(before) | _is_digit(before) | _is_letter(after) | _is_digit(after)
        is_letter = _is_letter(own) & (own != _SMALL_X)
        mark = np.uint8(_is_letter(own) | _is_digit(own) | is_symbol)
        mark = np.uint8(3) if is_letter else mark
        alone[at + 1] = np.uint8(0) if in_word else mark
    return bool(has_symbol)


@inlined
def _has_three_alone(text: Bytes, length: int, alone: Bytes) -> bool:
    """At least two are letters, so that `7.x.x` passes. So do lists like `S:U/C:H`."""
    found = np.uint8(0)
    for at in range(length):
        before = np.uint8(alone[at + 1] | alone[at + 2] | alone[at + 3])
        after = np.uint8(alone[at + 7] | alone[at + 8] | alone[at + 9])
        own, left, right = alone[at + 5], text[at + 4], text[at + 6]
        two_letters = np.uint8((before & after) | (own & (before | after))) > 1
        is_list = ((left == _COLON) & (right == _SLASH)) | ((left == _SLASH) & (right == _COLON))
        found = np.uint8(found | ((np.uint8(before & own & after) > 0) & two_letters & ~is_list))
    return bool(found)
