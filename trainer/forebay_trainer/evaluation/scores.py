"""Scores of forecasts (issue, lead, quantile) against levels (issue, lead). NaN is left out."""

import numpy as np
import pandas as pd

from forebay_device.arrays import Floats
from forebay_device.forecast.quantiles import LEVELS, MEDIAN


def mae(quantiles: Floats, truth: Floats) -> float:
    return _mean(np.abs(quantiles[..., MEDIAN] - truth))


def rmse(quantiles: Floats, truth: Floats) -> float:
    return float(np.sqrt(_mean(np.square(quantiles[..., MEDIAN] - truth))))


def pinball(quantiles: Floats, truth: Floats) -> float:
    miss = truth[..., None] - quantiles
    return _mean(np.maximum(LEVELS * miss, (LEVELS - 1) * miss))


def coverage(quantiles: Floats, truth: Floats, outer: bool = True) -> float:
    """The share of levels inside the 90% band, or else the 50% band."""
    low, high = (quantiles[..., i] for i in ((0, 4) if outer else (1, 3)))
    inside = (low - 1e-6 <= truth) & (truth <= high + 1e-6)
    return _mean(np.where(np.isnan(low + truth), np.nan, inside))


def by_lead(quantiles: Floats, truth: Floats, start: Floats) -> pd.DataFrame:
    """A row for each lead, then one for all. `start` is the level at each issue time."""
    leads: dict[int | str, slice] = {n + 1: slice(n, n + 1) for n in range(truth.shape[1])}
    rows = {}
    for name, lead in (leads | {"all": slice(None)}).items():
        given = quantiles[:, lead]
        came = np.where(np.isnan(given[..., MEDIAN] + start[:, None]), np.nan, truth[:, lead])
        error, naive = mae(given, came), _mean(np.abs(start[:, None] - came))
        rows[name] = {
            "count": int((~np.isnan(came)).sum()),
            "mae_m": error,
            "rmse_m": rmse(given, came),
            "skill": 1 - error / naive if naive else np.nan,
            "pinball_m": pinball(given, came),
            "cover50": coverage(given, came, outer=False),
            "cover90": coverage(given, came),
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("lead")


def _mean(values: Floats) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else float("nan")
