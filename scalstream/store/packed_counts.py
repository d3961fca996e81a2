"""Counts by cell, as one or more compressed parts that add up."""

import zlib
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

Pairs = NDArray[np.int64]
"""A row for a cell and its count."""

_ALWAYS_ONE_PART = 2000
"""Bytes. Only an hour with many campaigns takes more."""
_MOST_ADDED = 0.5
"""Of the first part's size. Until then a commit adds a part, and leaves the others as they are."""


def added(packed: bytes, counts: Mapping[int, int]) -> bytes:
    pairs = np.array([list(counts), list(counts.values())], np.int64).T
    if len(packed) > _ALWAYS_ONE_PART:
        (first := zlib.decompressobj()).decompress(packed)
        if (later := len(first.unused_data)) < _MOST_ADDED * (len(packed) - later):
            return packed + _part(_summed(pairs))
    return _part(_summed(np.vstack([*_parts_in(packed), pairs])))


def counts_in(packed: bytes) -> dict[int, int]:
    return dict(zip(*_summed(np.vstack(_parts_in(packed))).T.tolist(), strict=True))


def _summed(pairs: Pairs) -> Pairs:
    pairs = pairs[pairs[:, 0].argsort(kind="stable")]
    firsts = np.flatnonzero(np.diff(pairs[:, 0], prepend=-1))
    return np.column_stack([pairs[firsts, 0], np.add.reduceat(pairs[:, 1], firsts)])


def _part(pairs: Pairs) -> bytes:
    """The gaps between cells, and their counts. The high bytes come together, and are mostly 0."""
    gaps = np.column_stack([np.diff(pairs[:, 0], prepend=0), pairs[:, 1]]).astype("<i8")
    return zlib.compress(gaps.view(np.uint8).T.tobytes(), 1)


def _parts_in(packed: bytes) -> list[Pairs]:
    parts = []
    while packed:
        planes = np.frombuffer((reader := zlib.decompressobj()).decompress(packed), np.uint8)
        pairs, packed = planes.reshape(16, -1).T.copy().view("<i8"), reader.unused_data
        pairs[:, 0] = pairs[:, 0].cumsum()
        parts.append(pairs)
    return parts
