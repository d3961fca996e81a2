"""Finds campaigns, which are many near-copies in a short time, in a fixed 5 MB."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scalstream.text.compiled import compiled, inlined
from scalstream.text.hashing import Hash, extend
from scalstream.text.minhash import HASHES, Signatures

FEWEST_MEMBERS = 12
QUIET_SECONDS = 86400
"""After so long without a member, a campaign is over."""
_FORMING_SECONDS = 6 * 3600
_FEWEST_EQUAL = 22
"""Of the 32 hashes: about seven words in ten are shared."""
_BANDS, _ROWS = 8, 3
"""Texts are compared if they agree in all rows of a band. At nine words in ten, 99.997% do."""
_REMEMBERED = 1 << 15
_SLOTS = 1 << 19
_NAME, _MEMBERS, _FIRST, _LAST = range(4)

Groups = NDArray[np.int64]
"""A row for each group of near-copies: its name, its members, and its first and last second."""


class Campaign(NamedTuple):
    """Near-copies of one text, once they are many."""

    name: int
    """The fingerprint of the first."""
    signature: str
    """The first's, in hexadecimal."""
    members: int
    latest: float


class Membership(NamedTuple):
    """The campaigns in a batch. The arrays have an entry for each text."""

    names: NDArray[np.uint64]
    """0 outside any campaign."""
    places: NDArray[np.int64]
    """1 for a campaign's first member, 2 for its second, and so on."""
    campaigns: list[Campaign]


class CampaignFinder:
    """Owns the signatures of the latest texts that were no near-copy of an earlier one."""

    def __init__(self) -> None:
        self._signatures = np.zeros((_REMEMBERED, HASHES), np.uint16)
        self._groups = np.zeros((_REMEMBERED, 4), np.int64)
        self._slots = np.zeros(_SLOTS, np.uint32)
        self._next = np.zeros(1, np.int64)
        self._known: Sequence[Campaign] = ()
        self._recalled_at = 0

    def add(
        self,
        signatures: Signatures,
        fingerprints: NDArray[np.uint64],
        seconds: NDArray[np.float64],
        known: Sequence[Campaign],
    ) -> Membership:
        """`known` campaigns, found before a restart or by another process, keep their names."""
        memory = self._signatures, self._groups, self._slots, self._next
        if self._next[0] - self._recalled_at > _REMEMBERED // 4:  # before they are overwritten
            self._known, self._recalled_at = (), int(self._next[0])
        if known is not self._known:
            before = set(map(id, self._known))
            their_signatures, their_groups = _as_groups([c for c in known if id(c) not in before])
            _recall(their_signatures, their_groups, *memory)
            self._known = known
        groups, places = _add(signatures, fingerprints.view(np.int64), seconds, *memory)
        # The first members are named too, if their campaign formed within this batch.
        found = self._groups[groups]
        names = (found[:, _NAME] * ((found[:, _MEMBERS] >= FEWEST_MEMBERS) & (places > 0))).view(
            np.uint64
        )
        campaigns = [
            Campaign(int(names[at]), self._signatures[groups[at]].astype("<u2").tobytes().hex(),
                     int(found[at, _MEMBERS]), float(found[at, _LAST]))
            for at in {int(names[at]): at for at in np.flatnonzero(names).tolist()}.values()
        ]  # fmt: skip
        return Membership(names, places, campaigns)


def twins_among(new: Sequence[Campaign], known: Sequence[Campaign]) -> dict[int, int]:
    """By name, the known campaign that each new one is a near-copy of, if any."""
    theirs, twins = _signatures_of(known), {}
    for campaign, signature in zip(new, _signatures_of(new), strict=True):
        if len(alike := np.flatnonzero((theirs == signature).sum(axis=1) >= _FEWEST_EQUAL)):
            twins[campaign.name] = known[alike[0]].name
    return twins


def _signatures_of(campaigns: Sequence[Campaign]) -> Signatures:
    joined = bytes.fromhex("".join([each.signature for each in campaigns]))
    return np.frombuffer(joined, "<u2").astype(np.uint16).reshape(-1, HASHES)


def _as_groups(campaigns: Sequence[Campaign]) -> tuple[Signatures, Groups]:
    rows = [(c.name, c.members, max(int(c.latest), 0), max(int(c.latest), 0)) for c in campaigns]
    return _signatures_of(campaigns), np.array(rows, np.uint64).reshape(-1, 4).view(np.int64)


@compiled
def _recall(
    given: Signatures,
    known: Groups,
    signatures: Signatures,
    groups: Groups,
    slots: NDArray[np.uint32],
    following: NDArray[np.int64],
) -> None:
    for at in range(len(given)):
        group = groups[_group_of(given[at], signatures, groups, slots, following)]
        group[_NAME], group[_MEMBERS] = known[at, _NAME], max(group[_MEMBERS], known[at, _MEMBERS])
        group[_LAST] = max(group[_LAST], known[at, _LAST])


@compiled
def _add(
    given: Signatures,
    fingerprints: NDArray[np.int64],
    seconds: NDArray[np.float64],
    signatures: Signatures,
    groups: Groups,
    slots: NDArray[np.uint32],
    following: NDArray[np.int64],
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    found, places = np.zeros(len(given), np.int64), np.zeros(len(given), np.int64)
    for at in range(len(given)):
        if not (given[at, 0] or given[at, 1]):  # it has no words
            continue
        own = found[at] = _group_of(given[at], signatures, groups, slots, following)
        members, now = groups[own, _MEMBERS], np.int64(seconds[at])
        is_over = now - groups[own, _LAST] > QUIET_SECONDS
        is_too_slow = members < FEWEST_MEMBERS and now - groups[own, _FIRST] > _FORMING_SECONDS
        if not members or is_over or is_too_slow:
            members, groups[own, _NAME], groups[own, _FIRST] = 0, fingerprints[at], now
        places[at] = groups[own, _MEMBERS] = members + 1
        groups[own, _LAST] = max(groups[own, _LAST], now)
    return found, places


@inlined
def _group_of(
    signature: Signatures,
    signatures: Signatures,
    groups: Groups,
    slots: NDArray[np.uint32],
    following: NDArray[np.int64],
) -> int:
    """That of a near-copy, or else a new one in place of the oldest."""
    for band in range(_BANDS):
        slot = _slot(signature, band)
        # A slot's upper bits repeat the band's hash, which spares most looks at a signature.
        if (slots[slot & (_SLOTS - 1)] ^ (slot >> 16)) >> 16 & 0xFFFF == 0:
            group, equal = slots[slot & (_SLOTS - 1)] & (_REMEMBERED - 1), 0
            for place in range(HASHES):
                equal += signatures[group, place] == signature[place]
            if equal >= _FEWEST_EQUAL:
                _index(signatures[group], group, slots)
                return int(group)
    group = following[0] % _REMEMBERED
    following[0] += 1
    for place in range(HASHES):
        signatures[group, place] = signature[place]
    groups[group, _MEMBERS] = groups[group, _LAST] = 0
    _index(signature, group, slots)
    return int(group)


@inlined
def _index(signature: Signatures, group: int, slots: NDArray[np.uint32]) -> None:
    for band in range(_BANDS):
        slot = _slot(signature, band)
        slots[slot & (_SLOTS - 1)] = (slot >> 16) & 0xFFFF0000 | group


@inlined
def _slot(signature: Signatures, band: int) -> int:
    mixed = Hash(band + 1)
    for row in range(_ROWS):
        mixed = extend(mixed, signature[band * _ROWS + row])
    return int(np.int64(mixed >> Hash(16)))
