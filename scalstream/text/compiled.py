"""The one way in which the package compiles a loop."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL while running."""
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, **({"_nrt":False,"forceinline":True} if function.__name__ in ("tokenise","hash_word","_tally","_fold_ascii","siphash","_mark_alone","_has_three_alone","packed","find_stops","decode","hash_span") else {}))(function))
    except RuntimeError:  # a read-only install, and no home folder to cache in
        return cast(Function, numba.njit(nogil=True)(function))
