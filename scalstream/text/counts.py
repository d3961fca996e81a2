"""Texts to hashed token counts, and to the fingerprints that identify copies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scalstream.text.compiled import compiled, inlined
from scalstream.text.disguise import for_tokeniser
from scalstream.text.hashing import FEATURES, Bytes
from scalstream.text.minhash import HASHES, Signatures, sign
from scalstream.text.siphash import siphash
from scalstream.text.suspects import signs_of_disguise
from scalstream.text.tokens import MOST_TOKENS_PER_BYTE, tokenise, word_cache
from scalstream.text.unicode import character_kinds, folded_beyond_ascii
from scalstream.text.words import LOOK_AHEAD, Letters, word_letters

__all__ = [
    "FEATURES",
    "Counts",
    "GrowingCounts",
    "count_and_sign",
    "count_words",
    "fingerprints_of",
]

Entry = TypeVar("Entry", np.int32, np.uint8)

_MOST_REPEATS = 255
_CHUNK = 5000
"""Texts tokenised at once, which bounds the spare room that this needs."""
_SPACE, _CAPITAL_A = b" A"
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
        return len(self.starts) - 1

    def select(self, rows: ArrayLike) -> "Counts":
        """The rows at these positions, or under this mask."""
        chosen = np.asarray(rows)
        chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen.astype(np.int64)
        old_starts = self.starts[:-1][chosen]
        starts = _starts_of(self.starts[1:][chosen] - old_starts)
        features = _gathered(self.features, old_starts, starts)
        counts = _gathered(self.counts, old_starts, starts)
        return Counts(starts, features, counts, self.fingerprints[chosen])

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
    if len(texts) <= _CHUNK:
        return _counted(texts, key, np.empty((0, HASHES), np.uint16))
    growing = GrowingCounts()
    growing.add(texts, key)
    return growing.whole()


def count_and_sign(texts: Sequence[str], key: tuple[int, int]) -> tuple[Counts, Signatures]:
    """With the signatures that identify near-copies, which depend on `key` too."""
    signatures = np.empty((len(texts), HASHES), np.uint16)
    chunks = [slice(at, at + _CHUNK) for at in range(0, len(texts), _CHUNK)]
    parts = [_counted(texts[chunk], key, signatures[chunk]) for chunk in chunks]
    return parts[0] if len(parts) == 1 else Counts.concatenate(parts), signatures


def _counted(texts: Sequence[str], key: tuple[int, int], signatures: Signatures) -> Counts:
    written, tables = _encoded(texts), (character_kinds(), word_letters())
    read = *written, *_without_disguise(texts, *written), *tables
    return Counts(*_count(*read, np.uint64(key[0]), np.uint64(key[1]), signatures))


class GrowingCounts:
    """Takes texts in chunks, and never holds their counts twice."""

    def __init__(self) -> None:
        self._features, self._counts = np.empty(0, np.int32), np.empty(0, np.uint8)
        self._starts, self._fingerprints = np.zeros(1, np.int64), np.empty(0, np.uint64)

    def __len__(self) -> int:
        return len(self._fingerprints)

    def add(self, texts: Sequence[str], key: tuple[int, int]) -> None:
        for at in range(0, len(texts), _CHUNK):
            chunk = count_words(texts[at : at + _CHUNK], key)
            _extend(self._starts, chunk.starts[1:] + len(self._features))
            _extend(self._features, chunk.features)
            _extend(self._counts, chunk.counts)
            _extend(self._fingerprints, chunk.fingerprints)

    def whole(self) -> Counts:
        """This hands the arrays over, and leaves none."""
        counts = Counts(self._starts, self._features, self._counts, self._fingerprints)
        del self._starts, self._features, self._counts, self._fingerprints
        return counts


def _extend(whole: NDArray[Any], part: NDArray[Any]) -> None:
    whole.resize(len(whole) + len(part), refcheck=False)
    whole[len(whole) - len(part) :] = part


def fingerprints_of(texts: Sequence[str], key: tuple[int, int]) -> NDArray[np.uint64]:
    """Those that `count_words` gives, at a quarter of its cost."""
    fingerprints, (key0, key1) = np.empty(len(texts), np.uint64), map(np.uint64, key)
    for at in range(0, len(texts), _CHUNK):
        fingerprints[at : at + _CHUNK] = _fingerprint(
            *_encoded(texts[at : at + _CHUNK]), key0, key1
        )
    return fingerprints


def _encoded(texts: Sequence[str]) -> tuple[Bytes, NDArray[np.int64]]:
    """All of the bytes, and each text's number of them."""
    # With a character for each byte, one join does what would take an `encode` for each text.
    narrow = [t if t.isascii() else folded_beyond_ascii(t).decode("latin-1") for t in texts]
    lengths = np.fromiter(map(len, narrow), np.int64, len(narrow))
    return np.frombuffer("".join(narrow).encode("latin-1"), np.uint8), lengths


def _without_disguise(
    texts: Sequence[str], data: Bytes, lengths: NDArray[np.int64]
) -> tuple[NDArray[np.int64], Bytes, NDArray[np.int64]]:
    """The rows of the texts that are tokenised in another form, and that form encoded."""
    signs = signs_of_disguise(data, lengths)
    plain = {row: for_tokeniser(texts[row], int(signs[row])) for row in signs.nonzero()[0].tolist()}
    changed = {row: text for row, text in plain.items() if text != texts[row]}
    return np.fromiter(changed, np.int64), *_encoded(list(changed.values()))


def _starts_of(lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


@compiled
def _gathered(
    entries: NDArray[Entry], old_starts: NDArray[np.int64], starts: NDArray[np.int64]
) -> NDArray[Entry]:
    gathered = np.empty(starts[-1], entries.dtype)
    for row in range(len(old_starts)):
        old, new = np.uint64(old_starts[row]), np.uint64(starts[row])
        for place in range(np.uint64(starts[row + 1] - starts[row])):
            gathered[new + np.uint64(place)] = entries[old + np.uint64(place)]
    return gathered


@inlined
def _fold_ascii(text: Bytes, folded: Bytes) -> int:
    """Lower the case and squeeze white space. One more space follows the returned length."""
    # Most texts have nothing to squeeze, and these two loops take many bytes at a step.
    irregular = len(text) == 0 or text[0] <= _SPACE or text[-1] == _SPACE
    for at in range(len(text) - 1):
        irregular |= (text[at + 1] < _SPACE) | ((text[at] == _SPACE) & (text[at + 1] == _SPACE))
    if not irregular:
        for at in range(len(text)):
            folded[at] = text[at] | (np.uint8(text[at] - _CAPITAL_A) < 26) << 5
        folded[len(text)] = _SPACE
        return len(text)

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
def _fingerprint(
    data: Bytes, lengths: NDArray[np.int64], key0: np.uint64, key1: np.uint64
) -> NDArray[np.uint64]:
    folded, fingerprints = np.empty(lengths.max() + 1, np.uint8), np.empty(len(lengths), np.uint64)
    read = 0
    for row in range(len(lengths)):
        length = _fold_ascii(data[read : read + lengths[row]], folded)
        read += lengths[row]
        fingerprints[row] = siphash(folded[:length], key0, key1)
    return fingerprints


@compiled
def _count(
    data: Bytes,
    lengths: NDArray[np.int64],
    plain_rows: NDArray[np.int64],
    plain_data: Bytes,
    plain_lengths: NDArray[np.int64],
    kinds: Bytes,
    letters: Letters,
    key0: np.uint64,
    key1: np.uint64,
    signatures: Signatures,
) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.uint8], NDArray[np.uint64]]:
    longest = np.concatenate((lengths, plain_lengths, np.zeros(1, np.int64))).max()
    folded, cache = np.zeros(longest + 1 + LOOK_AHEAD, np.uint8), word_cache(len(data))
    stops = np.empty(len(folded), np.int32)
    tokens = np.empty(MOST_TOKENS_PER_BYTE * len(folded), np.int32)
    starts = np.zeros(len(lengths) + 1, np.int64)
    features = np.empty(MOST_TOKENS_PER_BYTE * (len(data) + len(plain_data)), np.int32)
    counts = np.empty(len(features), np.uint8)
    fingerprints = np.empty(len(lengths), np.uint64)
    table = np.full(_slots_for(len(tokens)), -1, np.int64)
    least = np.empty(HASHES, np.uint32)

    read = written = plain_read = plain_row = 0
    for row in range(len(lengths)):
        length = _fold_ascii(data[read : read + lengths[row]], folded)
        read += lengths[row]
        fingerprints[row] = siphash(folded[:length], key0, key1)
        if plain_row < len(plain_rows) and plain_rows[plain_row] == row:
            plain_stop = plain_read + plain_lengths[plain_row]
            length = _fold_ascii(plain_data[plain_read:plain_stop], folded)
            plain_read, plain_row = plain_stop, plain_row + 1
        if len(signatures):
            sign(folded[: length + 1], key0 ^ key1, least, signatures[row])
        found = tokenise(folded, length + 1, kinds, letters, cache, stops, tokens)
        starts[row + 1] = written = _tally(tokens[:found], table, features, counts, written)
    return starts, features[:written], counts[:written], fingerprints


@compiled
def _slots_for(tokens: int) -> int:
    slots = 1024
    while slots < min(8 * tokens, 2 * FEATURES):
        slots *= 2
    return slots


@inlined
def _tally(
    tokens: NDArray[np.int32],
    table: NDArray[np.int64],
    features: NDArray[np.int32],
    counts: Bytes,
    start: int,
) -> int:
    """Write a row from `start`, and return where it stops.

    `table` holds positions in `features`, by open addressing. Those of earlier rows count as free,
    so it is never cleared. A short row uses only its head, which stays in the cache.
    """
    stop, mask = start, np.uint64(_slots_for(len(tokens)) - 1)
    for feature in tokens:
        features[np.uint64(stop)], counts[np.uint64(stop)] = feature, 0
        slot = np.uint64(feature) & mask
        while True:
            entry = np.uint64(table[slot] if table[slot] >= start else stop)
            if features[entry] == feature:
                break
            slot = (slot + np.uint64(1)) & mask
        table[slot] = entry
        counts[entry] += counts[entry] < _MOST_REPEATS
        stop += entry == np.uint64(stop)
    return stop
