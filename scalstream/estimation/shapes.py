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
            weight=0.87,
            mean=(-2.56, 0.88, 0.22, 0.69, -0.06, 1.0, -0.2),
            sd=(0.66, 0.31, 0.55, 0.33, 0.66, 0.22, 0.3),
            correlations=(
                -0.28,
                0.16, 0.06,
                -0.02, 0.1, 0.15,
                0.1, -0.21, -0.11, -0.15,
                0.0, 0.0, 0.0, 0.0, 0.0,
                0.03, -0.38, 0.04, -0.11, -0.05, 0.0,
            ),
        ),
        Tail(
            weight=0.13,
            mean=(-2.3, 0.42, 0.02, 0.44, 0.01, 0.59, 0.01),
            sd=(0.98, 0.28, 0.31, 0.25, 0.28, 0.33, 0.32),
            correlations=(
                -0.02,
                0.06, -0.1,
                0.07, -0.12, -0.12,
                0.05, -0.05, -0.03, -0.1,
                0.02, -0.01, 0.0, 0.03, 0.05,
                -0.02, -0.05, 0.01, 0.05, -0.06, 0.0,
            ),
        ),
    ),
    speeds=(Speed(weight=0.83, scale=0.7), Speed(weight=0.17, scale=2.0)),
)
# fmt: on
