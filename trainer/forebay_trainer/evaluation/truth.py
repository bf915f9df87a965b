"""What forecasts are trained on and judged against."""

import numpy as np

from forebay_device.arrays import Floats
from forebay_device.series.checks import lasted
from forebay_device.series.grid import Grid


def true_level(grid: Grid) -> Floats:
    """The level less the jumps that proved to be spikes."""
    level = grid.level.copy()
    known = np.flatnonzero(~np.isnan(level))
    inner = np.flatnonzero(grid.jumps[known[1:-1]]) + 1
    stayed = lasted(level[known[inner - 1]], level[known[inner]], level[known[inner + 1]])
    level[known[inner[~stayed]]] = np.nan
    return level
