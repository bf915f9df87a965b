"""The errors that models are chosen and judged by. Missing levels and forecasts are left out."""

import numpy as np

from forebay_device.core.arrays import Bools, Floats
from forebay_device.series.quantiles import LEVELS, MEDIAN


def mae(quantiles: Floats, truth: Floats) -> float:
    """The median's mean absolute error, of forecasts (..., quantile) against levels (...)."""
    return _mean(np.abs(quantiles[..., MEDIAN] - truth))


def pinball(quantiles: Floats, truth: Floats) -> float:
    """The quantile loss, which is least when every quantile is honest and the band is narrow."""
    return _mean(pinball_losses(quantiles, truth))


def pinball_losses(quantiles: Floats, truth: Floats) -> Floats:
    """That loss for each forecast."""
    misses = ((level, truth - quantiles[..., at]) for at, level in enumerate(LEVELS))
    return np.asarray(
        sum(level * miss - np.minimum(miss, 0) for level, miss in misses) / len(LEVELS)
    )


def coverage(quantiles: Floats, truth: Floats, outer: bool = True) -> float:
    """The share of levels inside the 90% band, or else the 50% band."""
    unknown = np.isnan(quantiles[..., MEDIAN] + truth)
    return _mean(np.where(unknown, np.nan, is_covered(quantiles, truth, outer)))


def is_covered(quantiles: Floats, truth: Floats, outer: bool = True) -> Bools:
    low, high = (quantiles[..., i] for i in ((0, 4) if outer else (1, 3)))
    return np.asarray((low - 1e-6 <= truth) & (truth <= high + 1e-6))


def loss(quantiles: Floats, truth: Floats) -> float:
    """What validation chooses by: the median and the bands count about equally."""
    return mae(quantiles, truth) + 3 * pinball(quantiles, truth)


def _mean(values: Floats) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else float("nan")
