"""How this package's functions are compiled."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_njit: Any = numba.njit
_kernels: list[Any] = []


def kernel(function: Function) -> Function:
    """Called from Python. Its code is kept on disk, and other threads run while it does."""
    _kernels.append(_njit(function, cache=True, nogil=True, error_model="numpy"))
    return cast(Function, _kernels[-1])


def helper(function: Function) -> Function:
    """Called only from compiled code, so it may take and return lanes."""
    wrappers = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, _njit(function, forceinline=True, error_model="numpy", **wrappers))


def fill_cache() -> None:
    """Has a child process compile what is not cached: the compiler never gives back its 55 MB.

    If the child fails, each kernel is compiled here when it is first called.
    """
    if not all(compiled.signatures or _cached(compiled) for compiled in _kernels):
        subprocess.run([sys.executable, "-P", "-m", __package__], capture_output=True)


def _cached(compiled: Any) -> bool:
    source = Path(compiled.py_func.__code__.co_filename)
    indexes = Path(compiled.stats.cache_path).glob(f"{source.stem}.{compiled.__name__}-*.nbi")
    return any(index.stat().st_mtime >= source.stat().st_mtime for index in indexes)
