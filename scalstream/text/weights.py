"""Token counts to tf-idf rows of unit length."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from scalstream.text.compiled import compiled
from scalstream.text.counts import FEATURES, Counts
from scalstream.text.hashing import FIRST_PHRASE, Bytes
from scalstream.text.instructions import LANES, add_scaled, count_ones, prefetch

Floats = NDArray[np.float32]
Features = NDArray[np.int32]
Starts = NDArray[np.int64]

DAMPED = (1 + np.log(np.arange(256).clip(1))).astype(np.float32)
AHEAD = np.uint64(64)
"""Scoring mostly waits for memory, so it asks for weights this many entries early."""
_PHRASE_WEIGHT = 0.6
_MOST_TAKEN_SINGLY = 4
_ROWS_IN_CACHE = 4096


def inverse_frequency(counts: Counts, rows: Starts | None = None) -> Floats:
    """Each feature's idf in these rows, or in all. It is smoothed, and so always positive."""
    rows = np.arange(len(counts)) if rows is None else rows
    holding = np.arange(len(rows) + 1, dtype=np.float32)
    by_holding: Floats = 1 + np.log((1 + len(rows)) / (1 + holding))
    # Plain idf gives most of a row's length to names and typos that will never recur.
    by_holding *= (holding + 2) / (holding + 7)
    idf = _by_frequency(counts.starts, counts.features, rows, by_holding)
    idf[FIRST_PHRASE:] *= _PHRASE_WEIGHT
    return idf


def weigh(counts: Counts, idf: NDArray[np.float32]) -> csr_array:
    """(1 + ln tf) · idf, in rows of unit length. A text without tokens has an empty row."""
    values = _unit_rows(counts.starts, counts.features, counts.counts, idf)
    starts = counts.starts.astype(np.int32 if len(values) < 2**31 else np.int64)
    # scipy sorts indices in place when it sees fit, so it gets its own copy.
    return csr_array((values, counts.features.copy(), starts), shape=(len(counts), FEATURES))


def row_lengths(counts: Counts, idf: Floats) -> Floats:
    """What `weigh` divides each row by."""
    return _lengths(counts.starts, counts.features, counts.counts, idf)


def dot(counts: Counts, idf: Floats, weights: Sequence[Floats]) -> Floats:
    """`weigh(counts, idf) @ each` of the weights, a row for each. It is the same to the bit."""
    if len(weights) <= _MOST_TAKEN_SINGLY:
        rows = [_dot(counts.starts, counts.features, counts.counts, idf, w) for w in weights]
        return np.array(rows, np.float32).reshape(len(weights), len(counts))
    # Side by side, all the weights of a feature cost one look-up.
    features, columns = columns_in_use(counts.features, FEATURES)
    table = np.zeros((len(features), len(weights) + -len(weights) % LANES), np.float32)
    for at in range(0, len(features), _ROWS_IN_CACHE):
        block, its_features = table[at : at + _ROWS_IN_CACHE], features[at : at + _ROWS_IN_CACHE]
        for place, each in enumerate(weights):
            _fill_column(block, place, each, its_features)
    values = _unit_rows(counts.starts, columns, counts.counts, idf.take(features))
    return _dot_table(counts.starts, columns, values, table).T[: len(weights)].copy()


@compiled
def columns_in_use(indices: Features, width: int) -> tuple[Features, Features]:
    """The distinct indices in order, and each index's position among them."""
    # A bit for each, which unlike a table of positions stays in the cache.
    used, one = np.zeros(width // 64 + 1, np.uint64), np.uint64(1)
    for index in indices:
        used[np.uint32(index >> 6)] |= one << np.uint64(index & 63)
    features, before = np.empty(len(indices), np.int32), np.empty(len(used), np.int32)
    found = 0
    for word, bits in enumerate(used):
        before[word] = found
        while bits:
            features[np.uint64(found)] = 64 * word + count_ones(~bits & (bits - one))
            bits &= bits - one
            found += 1
    columns = np.empty(len(indices), np.int32)
    for at, index in enumerate(indices):
        own, lower = np.uint32(index >> 6), (one << np.uint64(index & 63)) - one
        columns[at] = before[own] + count_ones(used[own] & lower)
    return features[:found].copy(), columns


@compiled
def _by_frequency(starts: Starts, features: Features, rows: Starts, values: Floats) -> Floats:
    holding, last = np.zeros(FEATURES, np.uint32), np.uint64(len(features) - 1)
    for row in rows:
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            prefetch(holding, features[min(entry + AHEAD, last)])
            holding[np.uint32(features[entry])] += 1
    looked_up = holding.view(np.float32)
    for feature in range(FEATURES):
        looked_up[feature] = values[holding[feature]]
    return looked_up


@compiled
def _scale(squares: float) -> np.float32:
    return np.float32(1 / np.sqrt(squares) if squares > 0 else 0)


@compiled
def _lengths(starts: Starts, features: Features, counts: Bytes, idf: Floats) -> Floats:
    squares = np.zeros(len(starts) - 1, np.float32)
    for row in range(len(squares)):
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            squares[row] += (DAMPED[counts[entry]] * idf[np.uint32(features[entry])]) ** 2
    return np.sqrt(squares)


@compiled
def _unit_rows(starts: Starts, features: Features, counts: Bytes, idf: Floats) -> Floats:
    values = np.empty(len(features), np.float32)
    for row in range(len(starts) - 1):
        entries = range(np.uint64(starts[row]), np.uint64(starts[row + 1]))
        squares = 0.0
        for entry in entries:
            value = DAMPED[counts[entry]] * idf[np.uint32(features[entry])]
            values[entry] = value
            squares += value * value
        scale = _scale(squares)
        for entry in entries:
            values[entry] *= scale
    return values


@compiled
def _dot(starts: Starts, features: Features, counts: Bytes, idf: Floats, weights: Floats) -> Floats:
    products = np.empty(len(starts) - 1, np.float32)
    values, last = np.empty(min(len(features), FEATURES), np.float32), np.uint64(len(features) - 1)
    for row in range(len(products)):
        start, stop = np.uint64(starts[row]), np.uint64(starts[row + 1])
        squares, product = 0.0, np.float32(0)
        for entry in range(start, stop):
            coming = np.uint64(features[min(entry + AHEAD, last)])
            prefetch(idf, coming)
            prefetch(weights, coming)
            value = DAMPED[counts[entry]] * idf[np.uint32(features[entry])]
            values[entry - start] = value
            squares += value * value
        scale = _scale(squares)
        for entry in range(start, stop):
            product += values[entry - start] * scale * weights[np.uint32(features[entry])]
        products[row] = product
    return products


@compiled
def _fill_column(table: Floats, place: int, weights: Floats, features: Features) -> None:
    for row in range(len(features)):
        prefetch(weights, features[min(np.uint64(row) + AHEAD, np.uint64(len(features) - 1))])
        table[row, place] = weights[np.uint32(features[row])]


@compiled
def _dot_table(starts: Starts, columns: Features, values: Floats, table: Floats) -> Floats:
    width, last = table.shape[1], np.uint64(len(columns) - 1)
    products = np.zeros((len(starts) - 1, width), np.float32)
    for row in range(len(products)):
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            coming, first = columns[min(entry + AHEAD, last)] * width, columns[entry] * width
            for lane in range(0, width, LANES):
                prefetch(table, coming + lane)
                add_scaled(products, row * width + lane, table, first + lane, values[entry])
    return products
