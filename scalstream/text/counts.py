"""Texts to hashed token counts, and to the fingerprints that identify copies."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scalstream.text.compiled import compiled
from scalstream.text.siphash import siphash
from scalstream.text.tokens import FEATURES, MOST_TOKENS_PER_BYTE, Bytes, tokenise
from scalstream.text.unicode import character_kinds, fold

__all__ = ["FEATURES", "Counts", "count_words"]

_MOST_REPEATS = 255
_SPACE = ord(" ")
_ASCII_FOLDED = np.array(
    [_SPACE if chr(byte).isspace() else ord(chr(byte).lower()) for byte in range(128)]
    + list(range(128, 256)),
    np.uint8,
)


@dataclass(frozen=True)
class Counts:
    """How often each feature occurs in each text, as compressed sparse rows."""

    starts: NDArray[np.int64]
    features: NDArray[np.int32]
    """Distinct within a row, in order of first occurrence."""
    counts: NDArray[np.uint8]
    fingerprints: NDArray[np.uint64]
    """Equal for texts that differ only in case, Unicode form or white space."""

    def __len__(self) -> int:
        return len(self.fingerprints)

    def take(self, rows: ArrayLike) -> "Counts":
        """The rows at these positions, or under this mask."""
        chosen = np.asarray(rows)
        chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen.astype(np.int64)
        old_starts = self.starts[:-1][chosen]
        lengths = self.starts[1:][chosen] - old_starts
        starts = _starts_of(lengths)
        entries = np.repeat(old_starts - starts[:-1], lengths) + np.arange(starts[-1])
        return Counts(
            starts, self.features[entries], self.counts[entries], self.fingerprints[chosen]
        )

    @staticmethod
    def concatenate(parts: Sequence["Counts"]) -> "Counts":
        parts = parts or [count_words([])]
        return Counts(
            _starts_of(np.concatenate([np.diff(part.starts) for part in parts])),
            np.concatenate([part.features for part in parts]),
            np.concatenate([part.counts for part in parts]),
            np.concatenate([part.fingerprints for part in parts]),
        )


def count_words(texts: Sequence[str], key: tuple[int, int] = (0, 0)) -> Counts:
    """Tokenise the texts. Only the fingerprints depend on `key`, which stops forged collisions.

    >>> counts = count_words(["Zero-day exploit", "ZERO-DAY  exploit", "zero-day exploit!"])
    >>> (counts.fingerprints == counts.fingerprints[0]).tolist()
    [True, True, False]
    """
    encoded = [
        text.encode() if text.isascii() else fold(text).encode(errors="surrogatepass")
        for text in texts
    ]
    lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
    data = np.frombuffer(b"".join(encoded), np.uint8)
    key0, key1 = map(np.uint64, key)
    starts, features, counts, fingerprints = _count(data, lengths, character_kinds(), key0, key1)
    return Counts(starts, features.copy(), counts.copy(), fingerprints)  # frees the spare room


def _starts_of(lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


@compiled
def _fold_ascii(text: Bytes, folded: Bytes) -> int:
    """Lower the case and squeeze white space. One more space follows the returned length."""
    length, after_space = 0, True
    for byte in text:
        lowered = _ASCII_FOLDED[byte]
        is_space = lowered == _SPACE
        folded[np.uint64(length)] = lowered
        length += not (is_space & after_space)
        after_space = is_space
    length -= after_space and length > 0
    folded[length] = _SPACE
    return length


@compiled
def _count(
    data: Bytes, lengths: NDArray[np.int64], kinds: Bytes, key0: np.uint64, key1: np.uint64
) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.uint8], NDArray[np.uint64]]:
    longest = lengths.max() if len(lengths) else 0
    folded = np.empty(longest + 1, np.uint8)
    tokens = np.empty(MOST_TOKENS_PER_BYTE * longest, np.int32)
    starts = np.zeros(len(lengths) + 1, np.int64)
    features = np.empty(MOST_TOKENS_PER_BYTE * len(data), np.int32)
    counts = np.empty(len(features), np.uint8)
    fingerprints = np.empty(len(lengths), np.uint64)
    # An open-addressing table of positions in `features`. Those of earlier rows count as free,
    # so it is never cleared.
    slots = 4096
    while slots < min(2 * len(tokens), FEATURES):
        slots *= 2
    table, mask = np.full(slots, -1, np.int64), np.uint64(slots - 1)

    read = written = 0
    for row in range(len(lengths)):
        length = _fold_ascii(data[read : read + lengths[row]], folded)
        read += lengths[row]
        fingerprints[row] = siphash(folded[:length], key0, key1)
        row_start = written
        for feature in tokens[: tokenise(folded[: length + 1], kinds, tokens)]:
            slot = np.uint64(feature) & mask
            while table[slot] >= row_start and features[table[slot]] != feature:
                slot = (slot + np.uint64(1)) & mask
            entry = table[slot]
            if entry < row_start:
                table[slot], features[written], counts[written] = written, feature, 1
                written += 1
            else:
                counts[entry] += counts[entry] < _MOST_REPEATS
        starts[row + 1] = written
    return starts, features[:written], counts[:written], fingerprints
