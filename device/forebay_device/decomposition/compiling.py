"""The two ways in which this package's functions are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_njit: Any = numba.njit


def kernel(function: Function) -> Function:
    """Called from Python. Its code is kept on disk, and other threads run while it does."""
    return cast(Function, _njit(function, cache=True, nogil=True, error_model="numpy"))


def helper(function: Function) -> Function:
    """Called only from compiled code, so it may take and return lanes."""
    wrappers = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, _njit(function, forceinline=True, error_model="numpy", **wrappers))
