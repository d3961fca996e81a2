"""The one way in which the package compiles a loop."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL while running."""
    return _compiled(function)


def inlined(function: Function) -> Function:
    """For a step of a compiled loop that makes no array, and so need not count references."""
    return _compiled(function, _nrt=False, forceinline=True)


def _compiled(function: Function, **options: Any) -> Function:
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, **options)(function))
    except RuntimeError:  # a read-only install, and no home folder to cache in
        return cast(Function, numba.njit(nogil=True, **options)(function))
