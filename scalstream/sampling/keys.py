"""All of the engine's randomness: keyed hashes under the installation's secret."""

import hashlib
import json
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from scalstream.text.siphash import hash_words

KeyPart = str | int


class Secret:
    """The same parts always give the same value, which nobody can foresee without the secret."""

    def __init__(self, secret: bytes) -> None:
        self._key = hashlib.blake2b(secret, digest_size=32).digest()
        self.fingerprint_key = self._words("fingerprint")

    def name(self, *parts: KeyPart) -> str:
        """An opaque id."""
        return self._digest(parts).hex()

    def names(self, *parts: KeyPart) -> Callable[[int], str]:
        """`names(*parts)(number)` is `name(*parts, number)`, for many numbers."""
        begun = self._hash(json.dumps([*parts, 0]).removesuffix("0]"))

        def name(number: int) -> str:
            own = begun.copy()
            own.update(b"%d]" % number)
            return own.hexdigest()

        return name

    def seed(self, *parts: KeyPart) -> int:
        return self._words(*parts)[0]

    def fraction(self, *parts: KeyPart) -> float:
        """Uniform on [0, 1)."""
        return (self.seed(*parts) >> 11) * 2.0**-53

    def keys(self, numbers: NDArray[np.uint64], *parts: KeyPart) -> NDArray[np.float64]:
        """A key for each number, uniform on [0, 1)."""
        return (hash_words(numbers, self._words(*parts)) >> np.uint64(11)) * 2.0**-53

    def _words(self, *parts: KeyPart) -> tuple[int, int]:
        digest = self._digest(parts)
        return int.from_bytes(digest[:8]), int.from_bytes(digest[8:])

    def _digest(self, parts: tuple[KeyPart, ...]) -> bytes:
        return self._hash(json.dumps(parts)).digest()

    def _hash(self, text: str) -> hashlib.blake2b:
        return hashlib.blake2b(text.encode(), key=self._key, digest_size=16)
