"""The sorts of curve that a watch may have. Its labels choose among them.

`python -m benchmarks.held_out` fits these numbers, and docs/methods.md says how.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scalstream.estimation.posterior import Floats


@dataclass(frozen=True)
class Tail:
    """A normal prior on the trend, with its weight among the others.

    The terms: level, slope on the score, more of it at low scores, slope on the height, more of it
    far below the head, the slope beyond all measured heights, and more slope at high scores.
    """

    weight: float
    mean: tuple[float, ...]
    sd: tuple[float, ...]
    correlations: tuple[float, ...] = ()
    """Below the diagonal, row by row."""

    @cached_property
    def covariance(self) -> Floats:
        lower = np.zeros((len(self.sd), len(self.sd)))
        lower[np.tril_indices(len(lower), -1)] = self.correlations or 0
        covariance: Floats = (lower + lower.T + np.eye(len(lower))) * np.outer(self.sd, self.sd)
        return covariance


@dataclass(frozen=True)
class Speed:
    """How far one slice may differ from the others, with its weight."""

    weight: float
    scale: float


@dataclass(frozen=True)
class Shapes:
    """Each tail goes with each speed."""

    tails: tuple[Tail, ...]
    speeds: tuple[Speed, ...]


# fmt: off
SHAPES = Shapes(
    tails=(
        Tail(
            weight=0.35,
            mean=(-2.0, 1.0, 0.6, 1.0, 0.3, 1.0, -0.2),
            sd=(1.0, 0.3, 0.5, 0.3, 0.5, 0.2, 0.3),
            correlations=(
            ),
        ),
        Tail(
            weight=0.35,
            mean=(-2.0, 0.7, 0.2, 0.7, 0.0, 1.0, -0.2),
            sd=(1.0, 0.3, 0.4, 0.3, 0.4, 0.2, 0.3),
            correlations=(
            ),
        ),
        Tail(
            weight=0.3,
            mean=(-2.0, 0.4, 0.0, 0.5, 0.0, 0.6, 0.0),
            sd=(1.2, 0.3, 0.3, 0.25, 0.25, 0.3, 0.3),
            correlations=(
            ),
        ),
    ),
    speeds=(Speed(weight=0.6, scale=0.7), Speed(weight=0.4, scale=2.0)),
)
# fmt: on
