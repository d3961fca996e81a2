"""Numbers as spreadsheets write them."""

import math
import re
import unicodedata

_THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_GROUPED = re.compile(r"[+-]?\d{1,3}(,\d{3})+(\.\d*)?")


def as_number(written: str | float) -> float:
    """Raises ValueError, also for "1,250", which is either of two.

    >>> [as_number(text) for text in ("1,000.5", "1.000,5", "0,250", "1 000", "２．５")]
    [1000.5, 1000.5, 0.25, 1000.0, 2.5]
    """
    try:
        return float(written)
    except ValueError:
        text = "".join(unicodedata.normalize("NFKC", str(written)).split())
        if _THOUSANDS_OR_DECIMALS.fullmatch(text):
            raise
    if text.count(",") == 1 and text.rfind(",") > text.rfind("."):
        return float(text.replace(".", "").replace(",", "."))
    return float(text.replace(",", "") if _GROUPED.fullmatch(text) else text)


def number_or_nan(written: str) -> float:
    try:
        return as_number(written)
    except ValueError:
        return math.nan
