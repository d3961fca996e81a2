"""The cases that have left memory. A host keeps them, and the engine looks them up."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray


class IdKind(IntEnum):
    """What an id of an archived case names. The numbers are stored."""

    REQUEST = 0
    ASKED_DOCUMENT = 1
    LATEST_DOCUMENT = 2
    """The one that the case shows, if no request named it."""


class ArchivedCase(NamedTuple):
    """A case as JSON, with all that it can be looked up by."""

    number: int
    watch: int
    fingerprint: int
    known: int | None
    """Its verdict as screening takes it, or None if screening does not know the text."""
    label: bool | None
    last_used: float
    body: bytes
    ids: list[tuple[IdKind, str]]


@dataclass
class ArchiveChanges:
    """What has moved since the last drain. Apply `fetched` first: a case may be in both."""

    fetched: list[int] = field(default_factory=list)
    """The numbers of the cases that are back in memory."""
    added: list[ArchivedCase] = field(default_factory=list)


class Archive(Protocol):
    """It holds what earlier drains have added. Look-ups give the cases' JSON."""

    def numbered(self, number: int) -> list[bytes]: ...

    def with_text(self, watch: int, fingerprint: int) -> list[bytes]: ...

    def with_id(self, watch: int, kind: IdKind, id: str, most: int | None) -> list[bytes]: ...

    def newest(self, watch: int, label: bool, count: int) -> list[bytes]:
        """Newest first."""

    def known(
        self, watch: int, but: Collection[int]
    ) -> tuple[NDArray[np.uint64], NDArray[np.int8]]:
        """Sorted fingerprints and their `known`, of all cases `but` those with these numbers."""

    def last_used_before(self, time: float) -> Iterator[tuple[int, int, int]]:
        """The watch, number and fingerprint of each, oldest first."""
