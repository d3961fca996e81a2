"""On-line S-CAL: an arrival's chance of being labelled, from its rank."""

from dataclasses import dataclass

import numpy as np

from scalstream.sampling.ranks import RANK_CENTRES, RANK_SHARES, Floats

FLOOR_SHARE = 0.12
"""The part of the label share that is a uniform sample, for the bound that needs no curve."""

_SCALES = np.geomspace(1e-10, 1, 200)
_SHARES_AT_SCALES = np.minimum(1, _SCALES[:, None] / RANK_CENTRES) @ RANK_SHARES


def scale_for(label_share: float) -> float:
    """The c for which π = min(1, c / rank) labels this share of the stream."""
    if label_share <= 0:
        return 0.0
    return float(np.exp(np.interp(np.log(label_share), np.log(_SHARES_AT_SCALES), np.log(_SCALES))))


@dataclass(frozen=True)
class Inclusion:
    scale: float
    """c."""
    floor: float
    """No arrival has a smaller chance."""

    @classmethod
    def spending(cls, label_share: float, floor: float) -> "Inclusion":
        return cls(scale_for(label_share), floor)

    @property
    def by_rank(self) -> Floats:
        """π for each rank bin."""
        return (self.scale / RANK_CENTRES).clip(self.floor, 1)

    def thinned(self, arrivals_by_rank: Floats, allowed: float) -> "Inclusion":
        """Lower c so that these arrivals are expected to need at most `allowed` labels.

        It sees no keys, so the result is still each arrival's true chance. The floor stays.
        """
        if arrivals_by_rank @ self.by_rank <= allowed:
            return self
        wanted = (_SCALES[:, None] / RANK_CENTRES).clip(self.floor, 1) @ arrivals_by_rank
        return Inclusion(float(_SCALES[wanted <= allowed].max(initial=0)), self.floor)
