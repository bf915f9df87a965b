"""SSA, CEEMDAN and permutation entropy over a trailing window.

Numba costs a process about 100 MB, so nothing that needs it is imported until it is named.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from forebay_device.decomposition.settings import DecompositionSettings

if TYPE_CHECKING:
    from forebay_device.decomposition.ceemdan import Ceemdan
    from forebay_device.decomposition.entropy import permutation_entropy
    from forebay_device.decomposition.rolling import Components, RollingDecomposition
    from forebay_device.decomposition.ssa import ssa_components

__all__ = [
    "Ceemdan",
    "Components",
    "DecompositionSettings",
    "RollingDecomposition",
    "permutation_entropy",
    "ssa_components",
]

_HOMES = {
    "Ceemdan": "ceemdan",
    "Components": "rolling",
    "RollingDecomposition": "rolling",
    "permutation_entropy": "entropy",
    "ssa_components": "ssa",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
