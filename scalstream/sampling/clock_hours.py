"""Time in hours of the clock, from which the days of any time zone can be put together.

An hour in which some zone's day begins is cut in two or three there. Each goes by its start.
"""

from bisect import bisect_right

import numpy as np
from numpy.typing import ArrayLike, NDArray

_DAY = 86400
_ODD_OFFSETS = (-9.5, -3.5, -2.5, 3.5, 4.5, 5.5, 5.75, 6.5, 8.75, 9.5, 10.5, 12.75, 13.75)
_STARTS = sorted({round(3600 * (-offset % 24)) for offset in (*range(24), *_ODD_OFFSETS)})


def hours_of(times: ArrayLike) -> NDArray[np.int64]:
    """
    >>> (hours_of([3599, 3600, 18.4 * 3600, 18.6 * 3600]) / 3600).tolist()
    [0.0, 1.0, 18.25, 18.5]
    """
    days, seconds = np.divmod(np.clip(times, 0, None).astype(np.int64), _DAY)
    starts = np.take(_STARTS, np.searchsorted(_STARTS, seconds, "right") - 1)
    return np.asarray(days * _DAY + starts, np.int64)


def hour_of(time: float) -> int:
    day, second = divmod(int(max(time, 0)), _DAY)
    return day * _DAY + _STARTS[bisect_right(_STARTS, second) - 1]
