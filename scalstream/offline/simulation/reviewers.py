"""Simulated reviewers, who can slip, skip, lag, and grow stricter after rich stretches."""

import hashlib
from collections import deque
from dataclasses import dataclass
from typing import Literal

import numpy as np

# Roegiest and Cormack (2016): the share of relevant documents in a batch (Table 2), and how often
# the same borderline documents were called relevant in it (Table 3).
_RICH_SHARE, _RICH_RATE = 0.518, 0.42
_POOR_SHARE, _POOR_RATE = 0.053, 0.54
PAPER_STRICTNESS = (_POOR_RATE - _RICH_RATE) / (_POOR_RATE * _RICH_SHARE - _RICH_RATE * _POOR_SHARE)
"""Gives the paper's ratio of rates. Its Table 4 has nearly that ratio for either kind of document,
which is why strictness scales the chance of a relevant verdict."""


@dataclass(frozen=True)
class Habits:
    """How a simulated reviewer errs and lags. The defaults make a faultless one."""

    slip: float = 0.0
    """The chance of giving the opposite verdict by mistake."""
    skip: float = 0.0
    lag: float = 0.0
    """The mean wait for an answer, in the caller's unit."""
    strictness: float = 0.0
    """The share of relevant documents that are turned down after a run of relevant ones alone."""
    memory: int = 20
    """The recent documents that set the standard. The paper does not measure this."""

    def __post_init__(self) -> None:
        if not all(0 <= chance <= 1 for chance in (self.slip, self.skip, self.strictness)):
            raise ValueError("slip, skip and strictness must be between 0 and 1")
        if not self.lag >= 0 or self.memory < 1:
            raise ValueError("lag cannot be negative, and memory must be at least 1")


class SimulatedReviewer:
    """One person. Show them documents in the order in which they would see them.

    >>> reviewer = SimulatedReviewer(Habits(), seed=0)
    >>> reviewer.judge(True, "fresh dumps"), reviewer.judge(False, "fresh bread")
    ('relevant', 'not_relevant')
    """

    def __init__(self, habits: Habits, seed: int) -> None:
        self._habits = habits
        # Two streams, so that asking for delays changes no verdict.
        self._verdicts, self._delays = np.random.default_rng(seed % 2**64).spawn(2)
        self._recent: deque[float] = deque(maxlen=habits.memory)

    def judge(self, truth: float, text: str) -> Literal["relevant", "not_relevant", "skip"]:
        """`truth` is a bool or, for a borderline text, its chance with an uninfluenced reader."""
        richness = sum(self._recent) / max(len(self._recent), 1)
        self._recent.append(truth)
        skips, slips = self._verdicts.random(2) < (self._habits.skip, self._habits.slip)
        if skips:
            return "skip"
        convinced = _doubt(text) < truth * (1 - self._habits.strictness * richness)
        return "relevant" if convinced != slips else "not_relevant"

    def delay(self) -> float:
        """How long the next answer takes."""
        return float(self._delays.exponential(self._habits.lag))


def _doubt(text: str) -> float:
    """Uniform on [0, 1), and the same for everyone: strict people turn down the same weak cases."""
    digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=6).digest()
    return int.from_bytes(digest) / 2**48
