"""Writes records for Kafka's batches, and finds their partitions, in compiled passes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from scalstream.text.compiled import compiled, inlined

Bytes = NDArray[np.uint8]
Numbers = NDArray[np.int64]

MOST_OVERHEAD = 23
"""A record's bytes beside its key and its value."""

_SEED, _MULTIPLIER, _WORD = 0x9747B28C, 0x5BD1E995, 0xFFFFFFFF


def joined(items: Sequence[bytes]) -> tuple[Bytes, Numbers]:
    """The bytes, and where each item starts. The last number is their end."""
    starts = np.zeros(len(items) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, items), np.int64, len(items)), out=starts[1:])
    return np.frombuffer(b"".join(items), np.uint8), starts


@compiled
def key_hashes(keys: Bytes, starts: Numbers) -> Numbers:
    """MurmurHash2, by which Kafka's own producer chooses a partition."""
    hashes = np.empty(len(starts) - 1, np.int64)
    for number in range(len(hashes)):
        at, end = starts[number], starts[number + 1]
        mixed = _SEED ^ (end - at)
        while at < end:
            word, size = 0, min(end - at, 4)
            for place in range(size):
                word |= int(np.int64(keys[at + place])) << 8 * place
            if size == 4:
                word = word * _MULTIPLIER & _WORD
                mixed = (mixed * _MULTIPLIER ^ (word ^ word >> 24) * _MULTIPLIER) & _WORD
            else:
                mixed = (mixed ^ word) * _MULTIPLIER & _WORD
            at += size
        mixed = (mixed ^ mixed >> 13) * _MULTIPLIER & _WORD
        hashes[number] = (mixed ^ mixed >> 15) & 0x7FFFFFFF
    return hashes


@compiled
def write_batches(
    keys: Bytes,
    key_starts: Numbers,
    values: Bytes,
    value_starts: Numbers,
    partitions: Numbers,
    order: Numbers,
    most_bytes: int,
) -> tuple[Bytes, Numbers]:
    """The records in `order`, which sorts their partitions, with no headers and one timestamp.

    Also gives a row for each batch: where it ends in `order`, and in the bytes.
    """
    out = np.empty(len(keys) + len(values) + MOST_OVERHEAD * len(order), np.uint8)
    ends = np.empty((len(order), 2), np.int64)
    at = start = count = batch = 0
    for place, own in enumerate(order):
        key = keys[key_starts[own] : key_starts[own + 1]]
        value = values[value_starts[own] : value_starts[own + 1]]
        is_full = at - start + len(key) + len(value) + MOST_OVERHEAD > most_bytes
        if count and (is_full or partitions[own] != partitions[order[place - 1]]):
            start, count, batch = at, 0, batch + 1
        size = 3 + _width(count) + _width(len(key)) + len(key) + _width(len(value)) + len(value)
        at = _put(out, at, size)
        at = _put(out, _put(out, at, 0), 0)  # no attributes, and the batch's own time
        at = _put(out, at, count)
        at = _put_bytes(out, _put_bytes(out, at, key), value)
        at = _put(out, at, 0)
        count += 1
        ends[batch, 0], ends[batch, 1] = place + 1, at
    return out, ends[: batch + 1]


@inlined
def _width(number: int) -> int:
    width = 1
    while number << 1 >> 7 * width:
        width += 1
    return width


@inlined
def _put(out: Bytes, at: int, number: int) -> int:
    """As a zigzag varint. Returns where it ends."""
    rest = number << 1
    while rest >= 0x80:
        out[at], at, rest = rest & 0x7F | 0x80, at + 1, rest >> 7
    out[at] = rest
    return at + 1


@inlined
def _put_bytes(out: Bytes, at: int, data: Bytes) -> int:
    at = _put(out, at, len(data))
    target = out[at:]
    for place in range(len(data)):
        target[place] = data[place]
    return at + len(data)
