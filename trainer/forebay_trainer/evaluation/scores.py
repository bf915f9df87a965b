"""Scores of forecasts (issue, lead, quantile) against levels (issue, lead). NaN is left out."""

import numpy as np

from forebay_device.arrays import Floats
from forebay_device.forecast.quantiles import LEVELS, MEDIAN


def mae(quantiles: Floats, truth: Floats) -> float:
    return _mean(np.abs(quantiles[..., MEDIAN] - truth))


def pinball(quantiles: Floats, truth: Floats) -> float:
    miss = truth[..., None] - quantiles
    return _mean(np.maximum(LEVELS * miss, (LEVELS - 1) * miss))


def coverage(quantiles: Floats, truth: Floats, outer: bool = True) -> float:
    """The share of levels inside the 90% band, or else the 50% band."""
    low, high = (quantiles[..., i] for i in ((0, 4) if outer else (1, 3)))
    inside = (low - 1e-6 <= truth) & (truth <= high + 1e-6)
    return _mean(np.where(np.isnan(low + truth), np.nan, inside))


def _mean(values: Floats) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else float("nan")
