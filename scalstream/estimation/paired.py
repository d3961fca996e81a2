"""Whether two estimates of one recall disagree, when they share many of their labels."""

import numpy as np

from scalstream.estimation.posterior import Floats

_CRITICAL_VALUE = 1.96


def recalls_differ(first: Floats, second: Floats, caught: Floats) -> bool | None:
    """Each sample's weight for each relevant text, 0 where it lacks it; None without evidence.

    A text that both samples weigh alike moves both estimates alike, and cancels.
    """
    if not first.any() or not second.any():
        return None
    first, second = first / first.sum(), second / second.sum()
    pooled_recall = (first + second) @ caught / 2
    differences = (first - second) * (caught - pooled_recall)
    return bool(
        abs(differences.sum()) > _CRITICAL_VALUE * np.sqrt(differences @ differences) + 1e-9
    )
