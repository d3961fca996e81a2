"""On-line S-CAL: an arrival's chance of being labelled, from its rank."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from scalstream.sampling.ranks import RANK_CENTRES, RANK_SHARES, Floats

FLOOR_SHARE = 0.12
"""The least part of the label share that is a uniform sample, for the bound that needs no curve."""
_HIGHEST_FLOOR_SHARE = 0.45
_SURE = 0.5
_TAIL = RANK_CENTRES > 0.25

_SCALES = np.geomspace(1e-10, 1, 200)
_LOG_SCALES = np.log(_SCALES)


class Focus(NamedTuple):
    """Where labels are worth most. By default, ever more towards the top of the ranking."""

    head: float = 0.0
    """Above this rank most arrivals are relevant, so that more labels there would teach little."""
    floor_share: float = FLOOR_SHARE

    @classmethod
    def on_doubt(cls, chances: Floats) -> "Focus":
        """For these chances of relevance by rank bin. A fat tail gets more of the labels."""
        relevant = chances * RANK_SHARES
        in_tail = float(relevant[_TAIL].sum() / relevant.sum())
        head = float(RANK_CENTRES[chances >= _SURE].max(initial=0))
        return cls(head, round(min(max(in_tail, FLOOR_SHARE), _HIGHEST_FLOOR_SHARE), 2))


BY_RANK = Focus()


def scale_for(label_share: float, focus: Focus = BY_RANK) -> float:
    """The c for which π = min(1, c / rank) labels this share of the stream, beside the floor."""
    if label_share <= 0:
        return 0.0
    log_shares = _log_shares(focus)
    return float(np.exp(np.interp(np.log(label_share), log_shares, _LOG_SCALES)))


@lru_cache(maxsize=1024)
def _log_shares(focus: Focus) -> Floats:
    """The label share that each of `_SCALES` comes to, with a floor in proportion to it."""
    chances = np.minimum(1, _SCALES[:, None] / RANK_CENTRES.clip(focus.head))
    shares = chances @ RANK_SHARES
    for _ in range(8):
        shares = np.maximum(chances, focus.floor_share * shares[:, None]) @ RANK_SHARES
    log_shares: Floats = np.log(shares)
    return log_shares


@dataclass(frozen=True)
class Inclusion:
    """π = c / rank, which is flat in the head and at the floor."""

    scale: float
    """c."""
    floor: float
    """No arrival has a smaller chance."""
    head: float = 0.0

    @classmethod
    def spending(cls, label_share: float, floor: float, focus: Focus = BY_RANK) -> "Inclusion":
        return cls(scale_for(label_share, focus), floor, focus.head)

    @cached_property
    def by_rank(self) -> Floats:
        """π for each rank bin."""
        chances: Floats = (self.scale / RANK_CENTRES.clip(self.head)).clip(self.floor, 1)
        return chances

    def covering(self, other: "Inclusion") -> "Inclusion":
        """Chances that are nowhere smaller than either's."""
        scale, floor = max(self.scale, other.scale), max(self.floor, other.floor)
        return Inclusion(scale, floor, min(self.head, other.head))

    def thinned(self, arrivals_by_rank: Floats, allowed: float) -> "Inclusion":
        """Lower c so that these arrivals are expected to need at most `allowed` labels.

        It sees no keys, so the result is still each arrival's true chance. The floor stays.
        """
        if arrivals_by_rank @ self.by_rank <= allowed:
            return self
        chances = (_SCALES[:, None] / RANK_CENTRES.clip(self.head)).clip(self.floor, 1)
        affordable = _SCALES[chances @ arrivals_by_rank <= allowed]
        return replace(self, scale=float(affordable.max(initial=0)))
