"""The level under its waves."""

import numpy as np

from forebay_device.core.arrays import Floats

READINGS, SPAN_S = 20, 20 * 60.0  # the most that are averaged
FEWEST = 4
_CALM_M = 0.01


def steadied(times: Floats, levels: Floats) -> Floats:
    """For each row of readings, oldest first and padded before with NaN: the level at the last.

    In calm water that is the last reading. Among waves it is the end of a straight line through
    them, which keeps up with a rise as an average would not. It is never further from the last
    reading than the waves are high, so a sudden change shows at once.
    """
    levels = np.where(times > times[:, -1:] - SPAN_S, levels, np.nan)
    moves, newest = levels[:, 1:] - levels[:, :-1], levels[:, -1].copy()
    turns = (moves[:, 1:] * moves[:, :-1] < 0).sum(1)
    rough = (turns >= 2).nonzero()[0]
    if not len(rough):
        return newest
    moves, levels = moves[rough], levels[rough]
    height = 4 * _median(np.abs(moves - _median(moves)[:, None]))

    known = ~np.isnan(levels)
    count, mean = known.sum(1), np.nanmean(levels, 1)
    ages = np.where(known, times[rough] - times[rough, -1:], np.nan)
    ages -= np.nanmean(ages, 1, keepdims=True)
    spread = np.maximum(np.nansum(ages**2, 1), 1e-12)
    slope = np.nansum(ages * (levels - mean[:, None]), 1) / spread
    scatter = np.nansum((levels - mean[:, None] - slope[:, None] * ages) ** 2, 1) / (count - 2)
    # A slope that the waves alone could give counts for nothing.
    slope *= (1 - (3 * scatter / np.maximum(slope**2 * spread, 1e-9)) ** 2).clip(0)
    change = (mean + slope * ages[:, -1] - newest[rough]).clip(-height, height)
    # A line runs on past a fall that has levelled off, to where the water has never been.
    level = (newest[rough] + change).round(4).clip(np.nanmin(levels, 1), np.nanmax(levels, 1))
    newest[rough] = np.where(height > 2 * _CALM_M, level, newest[rough])
    return newest


def _median(rows: Floats) -> Floats:
    """Of what is not NaN in each row; several times faster than `np.nanmedian`."""
    middle = (~np.isnan(rows)).sum(1, keepdims=True) // 2
    return np.take_along_axis(np.sort(rows), middle, 1)[:, 0]
