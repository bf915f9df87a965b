"""Keeps the daemon's process small. To be called before the rest of the station is imported."""

import ctypes
import sys

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8  # mallopt(3)
# Numba and structlog load these, at 25 MB, wherever they are installed. A station never uses them.
_UNUSED = ("rich", "scipy", "yaml")


def stay_small() -> None:
    # glibc would keep the tens of megabytes that catching up on history needs for a moment.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 1 << 19)
        mallopt(_M_ARENA_MAX, 1)
    for name in _UNUSED:
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]
