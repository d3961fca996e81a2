"""An upper bound on missed documents that leans on no curve."""

from scipy.special import nbdtrik

_RISK = 0.05


def most_missed(sampled_misses: int, floor: float, unalerted: int) -> int:
    """The 95% bound, from a uniform sample at rate `floor` of the `unalerted` arrivals.

    It is the largest number of misses that leaves a 5% chance of sampling so few of them.

    >>> most_missed(0, floor=0.01, unalerted=50_000)
    298
    """
    if floor <= 0:
        return unalerted
    if floor >= 1:
        return sampled_misses
    unsampled = float(nbdtrik(1 - _RISK, sampled_misses + 1, floor))
    return min(sampled_misses + int(unsampled) + 1, unalerted)
