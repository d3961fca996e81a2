"""Compresses and signs what goes on the private topics, and cuts it to fit Kafka's messages."""

import hashlib
import hmac
import zlib

from scalstream.sampling.keys import Secret

FORMAT = 2
"""Raise it when a notice, a report or the tokeniser changes."""
MOST_CHUNK_BYTES = 900_000
_SIGNATURE_BYTES = 16


class UnreadableError(ValueError):
    """It was not written by this installation and this release, or it is damaged."""


class Envelope:
    """Seals and opens messages with a key derived from the installation's secret."""

    def __init__(self, secret: Secret) -> None:
        self.installation = secret.name("installation")
        """The secret's fingerprint."""
        self._key = secret.name("envelope").encode()

    def seal(self, content: bytes) -> bytes:
        packed = zlib.compress(content, 1)
        return bytes([FORMAT]) + self._signature(packed) + packed

    def open(self, sealed: bytes) -> bytes:
        if sealed[:1] != bytes([FORMAT]):
            raise UnreadableError("it is not in this release's format")
        signature, packed = sealed[1 : 1 + _SIGNATURE_BYTES], sealed[1 + _SIGNATURE_BYTES :]
        if not hmac.compare_digest(signature, self._signature(packed)):
            raise UnreadableError("it is not signed with this installation's secret")
        return zlib.decompress(packed)

    def _signature(self, packed: bytes) -> bytes:
        return hashlib.blake2b(packed, key=self._key, digest_size=_SIGNATURE_BYTES).digest()


def label_of(sealed: bytes) -> str:
    """An id for the content: its format and signature."""
    return sealed[: 1 + _SIGNATURE_BYTES].hex()


def chunks_of(sealed: bytes) -> list[bytes]:
    return [sealed[at : at + MOST_CHUNK_BYTES] for at in range(0, len(sealed), MOST_CHUNK_BYTES)]
