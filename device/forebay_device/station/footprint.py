"""Keeps the daemon's process small."""

import ctypes
import mmap
import re
import sys
from pathlib import Path

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8  # mallopt(3)
# Numba and structlog load these, at 25 MB, wherever they are installed. A station never uses them.
_UNUSED = ("rich", "scipy", "yaml")
# Only read-only mappings with no page of their own: all that is in them is also in the file.
_COMPILER = re.compile(
    r"^(\w+)-(\w+) r-.p .*/libllvmlite\.so\n(?:(?!Anonymous).*\n)*Anonymous: +0 kB", re.MULTILINE
)


def stay_small() -> None:
    """To be called before the rest of the station is imported."""
    # glibc would keep the tens of megabytes that catching up on history needs for a moment.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 1 << 19)
        mallopt(_M_ARENA_MAX, 1)
    for name in _UNUSED:
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]


def release_compiler() -> None:
    """Unmaps the 60 MB of LLVM's code that loading the kernels touched, and running them doesn't.

    They become ordinary file cache, and would be mapped again if they were ever needed.
    """
    if sys.platform == "linux":
        for mapping in _COMPILER.finditer(Path("/proc/self/smaps").read_text(errors="replace")):
            start, end = (int(address, 16) for address in mapping.groups())
            place = ctypes.c_void_p(start), ctypes.c_size_t(end - start)
            ctypes.CDLL(None).madvise(*place, mmap.MADV_DONTNEED)
