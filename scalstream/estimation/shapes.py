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
            weight=0.53,
            mean=(-2.66, 1.02, 0.3, 0.93, 0.02, 1.0, -0.39),
            sd=(0.81, 0.26, 0.51, 0.32, 0.52, 0.22, 0.29),
            correlations=(
                -0.26,
                0.44, -0.32,
                -0.28, -0.07, -0.17,
                0.1, -0.01, 0.12, -0.07,
                -0.0, 0.0, 0.0, 0.0, 0.0,
                0.08, -0.33, 0.21, 0.02, 0.06, 0.0,
            ),
        ),
        Tail(
            weight=0.23,
            mean=(-2.22, 0.73, 0.19, 0.68, -0.1, 1.0, -0.28),
            sd=(0.79, 0.31, 0.37, 0.3, 0.38, 0.22, 0.3),
            correlations=(
                -0.32,
                0.2, -0.18,
                -0.23, 0.14, -0.05,
                -0.01, 0.02, -0.0, -0.15,
                -0.01, 0.0, 0.0, 0.0, 0.01,
                0.01, -0.21, 0.04, -0.04, 0.02, 0.0,
            ),
        ),
        Tail(
            weight=0.23,
            mean=(-1.94, 0.45, 0.05, 0.46, -0.09, 0.55, -0.05),
            sd=(0.73, 0.24, 0.29, 0.21, 0.25, 0.33, 0.32),
            correlations=(
                -0.03,
                0.16, -0.32,
                -0.02, -0.13, -0.05,
                -0.05, -0.1, -0.06, -0.23,
                -0.03, -0.04, -0.0, 0.05, 0.1,
                -0.04, -0.07, -0.02, -0.01, -0.02, 0.0,
            ),
        ),
    ),
    speeds=(Speed(weight=0.76, scale=0.7), Speed(weight=0.24, scale=2.0)),
)
# fmt: on
