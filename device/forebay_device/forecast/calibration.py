"""Bands that stay honest as the river changes.

This is adaptive conformal inference (Gibbs and Candes, 2021) on a log scale: each of the four outer
quantiles, at each lead, has a factor on its distance from the median, which grows when the level
falls beyond it and shrinks slowly when it does not. There are two sets of factors, for narrow and
for wide forecasts, or a long calm would shrink the bands of the next flood.
"""

import copy

import numpy as np

from forebay_device.bundle.calibration import MOST_STRETCH, Calibration
from forebay_device.core.arrays import Floats
from forebay_device.series.quantiles import BEYOND, MEDIAN, SIDE, band_width, reach

_RATE = 0.06
# A level this many half-bands from the median, one step ahead, is a surprise: something that the
# model did not foresee. The factors learn too slowly for that, so the bands open at once by the
# excess, which then fades.
_SURPRISING_HALF_BANDS, _SURPRISE_KEPT = 5.0, 0.5
_SURPRISE_SPREAD = np.array([-1, -0.3, 0, 0.3, 1])
_FINEST_GAUGE_M = 0.001


class Calibrator:
    """Turns a model's quantiles into those that are published, and learns from what came."""

    def __init__(self, start: Calibration) -> None:
        self.start, self.factors = start, np.array(start.factors)
        self.surprise_m = 0.0
        leads = np.arange(1, self.factors.shape[1] + 1)[:, None]
        # Errors at long leads come in long runs, so each of them is less evidence.
        self._rates = _RATE / np.sqrt(leads) * np.abs(SIDE)
        self._surprise_spread = np.sqrt(leads) * _SURPRISE_SPREAD

    def copy(self) -> "Calibrator":
        twin = copy.copy(self)
        twin.factors = self.factors.copy()
        return twin

    def wideness(self, quantiles: Floats) -> Floats:
        """From 0 to 1, for each forecast."""
        return np.asarray(1 - 1 / (1 + (band_width(quantiles) / self.start.wide_m) ** 2))

    def apply(self, quantiles: Floats, level: Floats | float) -> Floats:
        """Forecasts (..., lead, quantile) that started from `level`, as they are published."""
        stretched = self.stretch(quantiles, level, self.factors)
        return self.widen_after_surprise(stretched, self.surprise_m)

    def stretch(self, quantiles: Floats, level: Floats | float, factors: Floats) -> Floats:
        """By `factors` (..., narrow or wide, lead, quantile)."""
        narrow, wide = factors[..., 0, :, :], factors[..., 1, :, :]
        median = quantiles[..., MEDIAN, None]
        own = narrow + self.wideness(quantiles)[..., None, None] * (wide - narrow)
        result = np.sort(median + np.exp(own) * (quantiles - median))
        if division := self.start.resolution:
            start = np.asarray(level)[..., None]
            readable = start + division * np.rint((result[..., MEDIAN] - start) / division)
            result[..., MEDIAN] = readable.clip(result[..., MEDIAN - 1], result[..., MEDIAN + 1])
        return result

    def widen_after_surprise(self, quantiles: Floats, surprise_m: Floats | float) -> Floats:
        """As a random walk would carry it on."""
        return np.asarray(
            quantiles + np.asarray(surprise_m)[..., None, None] * self._surprise_spread
        )

    def note_miss(self, miss_m: float, band_m: float) -> bool:
        """Takes the first lead's error and its 90% band. True if that was a surprise."""
        allowed = _SURPRISING_HALF_BANDS * band_m / 2
        excess = miss_m - allowed - (self.start.resolution or _FINEST_GAUGE_M)
        if excess > self.surprise_m:  # never, if the miss is not known
            self.surprise_m = excess
        return excess > 0

    def expect_more(self, miss_m: float) -> None:
        """For a move still under way: it may go much further, but only be undone the other way."""
        against = np.sign(miss_m) != SIDE
        self._surprise_spread = np.where(against, _SURPRISE_SPREAD, self._surprise_spread)

    def let_surprise_fade(self) -> None:
        """Once a step."""
        self.surprise_m *= _SURPRISE_KEPT

    def learn(self, quantiles: Floats, wideness: Floats, came: Floats) -> Floats:
        """The factors after each of several steps.

        At each step, each lead has the uncalibrated forecast that fell due, its wideness, and the
        level that came: (step, lead, ...), NaN where there is nothing to learn from.
        """
        reached = reach(quantiles, came)
        known = ~np.isnan(reached[:, None])
        shares = np.where(known, np.stack([1 - wideness, wideness], axis=1)[..., None], 0)
        history, factors = np.empty(shares.shape), self.factors
        steps = zip(
            history,
            np.where(known[:, 0], 10 * reached, 0),
            -shares,
            shares * self._rates,
            strict=True,
        )
        for after, tenfold_reach, negative_shares, gains in steps:
            weighed = negative_shares * factors
            # A soft count of misses, so that a rounding difference between machines cannot grow.
            missed = np.exp(weighed[0] + weighed[1]) * tenfold_reach - 9.5
            missed = np.minimum(np.maximum(missed, 0), 1)  # far quicker than `clip` at this size
            moved = factors + gains * (missed - BEYOND)
            factors = np.minimum(np.maximum(moved, -MOST_STRETCH), MOST_STRETCH, out=after)
        self.factors = factors.copy()
        return history
