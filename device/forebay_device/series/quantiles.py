"""The five quantiles that every forecast gives."""

import numpy as np

from forebay_device.core.arrays import Floats

NAMES = ("q05", "q25", "q50", "q75", "q95")
LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
MEDIAN = 2
DECIMALS = 4  # published levels are given to a tenth of a millimetre
NARROWEST_M = 1e-4
BEYOND = np.minimum(LEVELS, 1 - LEVELS)  # the share of levels that belongs beyond each quantile
SIDE = np.sign(LEVELS - 0.5)

# Every twentieth of the probability, as weights on the five quantiles. The tails are not extended,
# so that lowering any quantile of a member never raises one of the mixture.
_TWENTIETHS = np.array([np.interp(np.linspace(0, 1, 21), LEVELS, row) for row in np.eye(5)])


def band_width(quantiles: Floats) -> Floats:
    """The 90% band's mean width, for each forecast (..., lead, quantile)."""
    return np.asarray((quantiles[..., -1] - quantiles[..., 0]).sum(-1) / quantiles.shape[-2])


def reach(quantiles: Floats, level: Floats) -> Floats:
    """How far the level lay towards each quantile: 0 at the median, 1 at the quantile."""
    median = quantiles[..., MEDIAN, None]
    distance = np.maximum(np.abs(quantiles - median), NARROWEST_M)
    return np.asarray((level[..., None] - median) * SIDE / distance)


def mixture(members: Floats) -> Floats:
    """(..., lead, quantile), from equally likely forecasts (..., member, lead, quantile)."""
    pooled = np.moveaxis(members @ _TWENTIETHS, -3, -2)
    pooled = pooled.reshape(*pooled.shape[:-2], -1)
    return np.moveaxis(np.quantile(pooled, LEVELS, axis=-1), 0, -1)
