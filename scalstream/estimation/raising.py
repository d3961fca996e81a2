"""How a machine's verdicts share a watch's high-priority allowance with the ranker's scores."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from scalstream.estimation.posterior import Floats
from scalstream.sampling.ranks import RANK_SHARES

_LINES = np.arange(-9, 9, 0.1)[:, None]
_SOFTNESS = 0.15
"""In log odds. The arrivals of a rank bin lie on both sides of a line that passes through it."""


class Division(NamedTuple):
    """Whatever is likelier relevant than one line is high, be that by score or by verdict."""

    by_score: float
    """The share of the stream that is high on arrival."""
    line: float
    """In log odds."""


def divide(
    share: float, log_odds: Floats, judged: Floats, found: Floats, mistaken: Floats
) -> Division:
    """For an allowance of this share of the stream. The arrays are by rank bin.

    An arrival that the machine will judge is high at once only if a no would leave it above the
    line, or if it is likelier relevant than not. The others can wait for the verdict.
    """
    if_yes, if_no = np.log(found / mistaken), np.log((1 - found + 1e-6) / (1 - mistaken + 1e-6))
    chances = expit(log_odds)
    yes = judged * (chances * found + (1 - chances) * mistaken)
    needed = np.minimum(_LINES - judged * if_no.clip(max=0), 0)
    at_once = expit((log_odds - needed) / _SOFTNESS)
    raised = (1 - at_once) * yes * expit((log_odds + if_yes - _LINES) / _SOFTNESS)
    spent = np.maximum.accumulate(((at_once + raised) @ RANK_SHARES)[::-1])
    by_score, line = (
        np.interp(share, spent, each[::-1]) for each in (at_once @ RANK_SHARES, _LINES[:, 0])
    )
    return Division(min(float(by_score), share), float(line))
