"""`python -m forebay_device.decomposition` compiles every kernel into Numba's cache."""

import numpy as np

from forebay_device.decomposition import Ceemdan, permutation_entropy, ssa_components

series = np.sin(np.arange(32.0))
Ceemdan(len(series), trials=2, modes=1)(series)
ssa_components(series, 2)
permutation_entropy(series)
