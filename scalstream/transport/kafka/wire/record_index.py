"""Finds the records in the bodies of Kafka's batches, in one compiled pass that trusts no length.

The layout is at https://kafka.apache.org/documentation/#record
"""

import numpy as np
from numpy.typing import NDArray

from scalstream.text.compiled import compiled, inlined

Table = NDArray[np.int64]

# The columns of the index. A key or a value that is absent ends before it starts.
OFFSET, STAMP, KEY, KEY_END, VALUE, VALUE_END, BATCH, FLAG = range(8)
PLAIN, HAS_HEADERS, WIDE_HEADER, MALFORMED = range(4)
"""Flags. A wide header's key is not ASCII. One malformed row stands for its whole batch."""

_NO_NUMBER = -(1 << 62)


@compiled
def index_records(data: NDArray[np.uint8], batches: Table) -> Table:
    """`data` is the bodies, joined.

    A row of `batches` is: the body's size, its number of records, its first offset and the one
    after its last, its first timestamp, and whether all its records have that timestamp.
    """
    index = np.zeros((batches[:, 1].sum() + len(batches), FLAG + 1), np.int64)
    filled = at = 0
    for number in range(len(batches)):
        size, count, base, end, stamp, same_stamp = batches[number]
        first, stop, lowest = filled, at + size, base
        for _ in range(count):
            row = index[filled]
            at = _index_record(data, at, stop, row)
            row[OFFSET] += base
            if at < 0 or not lowest <= row[OFFSET] < end:
                at = -1
                break
            row[STAMP], row[BATCH] = stamp if same_stamp else stamp + row[STAMP], number
            filled, lowest = filled + 1, row[OFFSET] + 1
        if at != stop:
            for column in range(FLAG):
                index[first, column] = 0
            index[first, OFFSET], index[first, BATCH] = end - 1, number
            index[first, FLAG], filled = MALFORMED, first + 1
        at = stop
    return index[:filled]


def headers_in(data: bytes, start: int) -> list[tuple[bytes, bytes]]:
    """Of a record in the index, whose value ends at `start`."""
    array = np.frombuffer(data, np.uint8)
    count, at = _number_at(array, start)
    parts = []
    for _ in range(2 * count):
        size, at = _number_at(array, at)
        parts.append(data[at : (at := at + max(size, 0))])
    return list(zip(parts[::2], parts[1::2], strict=True))


@inlined
def _index_record(data: NDArray[np.uint8], at: int, stop: int, row: Table) -> int:
    """Returns where the record ends, or -1."""
    size, at = _number(data, at, stop)
    if not 0 < size <= stop - at:
        return -1
    stop = at + size
    row[STAMP], at = _number(data, at + 1, stop)
    row[OFFSET], at = _number(data, at, stop)
    for column in (KEY, VALUE):
        size, at = _number(data, at, stop)
        if not -1 <= size <= stop - at:
            return -1
        row[column], row[column + 1] = at, at + size
        at += max(size, 0)
    headers, at = _number(data, at, stop)
    if not 0 <= headers <= stop - at:
        return -1
    row[FLAG] = HAS_HEADERS if headers else PLAIN
    for part in range(2 * headers):
        is_value = part % 2
        size, at = _number(data, at, stop)
        if not -is_value <= size <= stop - at:
            return -1
        for place in range(at, at if is_value else at + size):
            if data[place] >= 0x80:
                row[FLAG] = WIDE_HEADER
        at += max(size, 0)
    return stop if at == stop else -1


@inlined
def _number(data: NDArray[np.uint8], at: int, stop: int) -> tuple[int, int]:
    """A zigzag varint, and where it ends."""
    value = shift = 0
    while at < stop and shift < 70:
        byte = np.int64(data[at])
        value |= int(byte & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if byte < 0x80:
            return (value >> 1) ^ -(value & 1), at
    return _NO_NUMBER, stop


@compiled
def _number_at(data: NDArray[np.uint8], at: int) -> tuple[int, int]:
    return _number(data, at, len(data))
