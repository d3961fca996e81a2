"""Synthetic streams of made-up words, in which any share of any kind can be had at any moment."""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

from scalstream.offline.simulation.corpus import LabelledDocument

WATCH = "threat"
Shares = Callable[[np.ndarray], dict[str, np.ndarray | float]]
"""From positions in the stream to the share of each kind there. The rest is background."""

_SYLLABLES = [first + second for first, second in product("bdfgklmnprtvz", "aiou")]
_WORDS = np.array(["".join(parts) for parts in product(_SYLLABLES, repeat=3)])
_VOCABULARY = np.random.default_rng(0).permutation(_WORDS)[:20_000]
_LENGTH = 20
_SUBJECTS = 30
_CHUNK = 5000
_KNOWN = np.arange(2000, 2060)
_NEW = np.concatenate([np.arange(3000, 3030), _KNOWN[30:33], np.arange(3030, 3057)])
"""Three of its sixty words are the known kind's."""
_RELEVANT = {"known", "new", "faint", "relevant copy"}
_NEAR_MISS_SHARE = 0.03
_START = 1_767_571_200.0  # a Monday, 00:00 UTC

QUERY = " ".join(_VOCABULARY[_KNOWN[[0, 2, 5]]])


def stream(
    documents: int, shares: Shares, seed: int, per_day: float = 86_400
) -> Iterator[LabelledDocument]:
    """Kinds are "known", "new", "faint", "relevant copy" and "irrelevant copy". An id ends in one.

    A relevant text takes a varying part of its words from its kind, and a near miss takes a few
    of the same, so that no model can be perfect. A faint one takes as few as a near miss.
    """
    random = np.random.default_rng(seed)
    copied = {
        "relevant copy": _texts(np.array(["known"]), random)[0],
        "irrelevant copy": " ".join(_texts(np.array(["near miss"]), random) + QUERY.split()[:2]),
    }
    for start in range(0, documents, _CHUNK):
        places = np.arange(start, min(start + _CHUNK, documents))
        wanted = shares(places) | {"near miss": _NEAR_MISS_SHARE}
        edges = np.cumsum([np.broadcast_to(share, places.shape) for share in wanted.values()], 0)
        kinds = np.array([*wanted, "background"])[(random.random(len(places)) >= edges).sum(0)]
        for place, kind, text in zip(
            places.tolist(), kinds.tolist(), _texts(kinds, random), strict=True
        ):
            yield LabelledDocument(
                f"{place} {kind}",
                copied.get(kind, text),
                _START + place * 86_400 / per_day,
                frozenset([WATCH] if kind in _RELEVANT else []),
            )


def _texts(kinds: np.ndarray, random: np.random.Generator) -> list[str]:
    shape = len(kinds), _LENGTH
    subjects = 5000 + 400 * random.integers(_SUBJECTS, size=(len(kinds), 1))
    words = np.where(
        random.random(shape) < 0.6,
        _zipf(len(_VOCABULARY), shape, random),
        subjects + _zipf(400, shape, random),
    )
    for kind, own, strength in (
        ("known", _KNOWN, 6),
        ("new", _NEW, 6),
        ("near miss", _KNOWN, 1),
        ("faint", _KNOWN, 1),
    ):
        taken = random.random(shape) < random.beta(strength, 14, (len(kinds), 1))
        taken &= (kinds == kind)[:, None]
        words = np.where(taken, own[_zipf(len(own), shape, random)], words)
    return [" ".join(row) for row in _VOCABULARY[words].tolist()]


def _zipf(size: int, shape: tuple[int, int], random: np.random.Generator) -> np.ndarray:
    return (3 * ((size + 3) / 3) ** random.random(shape) - 3).astype(int).clip(0, size - 1)
