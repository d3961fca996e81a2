"""Checks on what callers pass in. They run before anything changes."""

from collections.abc import Iterable, Mapping, Set
from numbers import Integral

import numpy as np

from scalstream.text.surrogates import whole_characters


def as_text(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a str, not {type(value).__name__}")
    return whole_characters(str(value))


def as_texts(values: object, name: str) -> list[str]:
    return [as_text(value, f"{name}[{at}]") for at, value in enumerate(as_list(values, name))]


def as_list(values: object, name: str) -> list[object]:
    # Each of these can be iterated, but would give characters, keys, column names or any order.
    misleading = isinstance(values, str | bytes | Mapping | Set) or getattr(values, "ndim", 1) != 1
    if misleading or not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a list or the like, not {type(values).__name__}")
    return list(values)


def as_integer(value: object, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an int, not {type(value).__name__}")
    return int(value)


def as_verdict(value: object) -> bool | None:
    """Only booleans and the like pass: by truthiness, "no" would count as relevant."""
    if value is not None and not isinstance(value, bool | np.bool_):
        raise TypeError(f"a verdict must be True, False or None, not {type(value).__name__}")
    return None if value is None else bool(value)
