"""The level stays where it is, within the moves that the window has seen."""

import numpy as np

from forebay_device.core.arrays import Floats, sliding
from forebay_device.series.windows import Windows

_ENOUGH_MOVES = 8
# With no history to go by: the 90% band's half-width an hour ahead, growing as a random walk does.
_UNSEEN_M = 0.1
_NARROWEST_M = 0.002


def window_for(horizon: int) -> int:
    return 256 + horizon


def persistence(windows: Windows, horizon: int) -> Floats:
    """(issue, lead, quantile)."""
    level, leads = windows.values[:, 0, -window_for(horizon) :], np.arange(1, horizon + 1)
    earlier = sliding(level[:, :-1], level.shape[1] - horizon)
    moves = np.sort(np.abs(level[:, None, horizon:] - earlier[:, ::-1]))  # NaN goes last
    count = (~np.isnan(moves)).sum(-1)
    ranks = (count[..., None] * np.array([0.5, 0.9])).astype(np.int64)
    inner, outer = np.moveaxis(np.take_along_axis(moves, ranks, -1), -1, 0)

    seen = count >= _ENOUGH_MOVES
    unseen = _UNSEEN_M * np.sqrt(leads * windows.step / 3600)
    outer = np.maximum(np.where(seen, outer, unseen), _NARROWEST_M)
    inner = np.maximum(np.where(seen, inner, outer / 3), outer / 10)
    spread = np.stack([-outer, -inner, np.zeros_like(inner), inner, outer], axis=-1)
    return np.asarray(windows.newest[:, 0, None, None] + spread)
