"""Each forecast is checked against the level that followed, to keep bands honest and know skill.

Calibration is adaptive conformal inference (Gibbs and Candes, 2021) on a log scale: each of the
four outer quantiles, at each lead, has a factor on its distance from the median, which grows when
the level falls beyond it and shrinks slowly when it does not.
"""

import io

import numpy as np

from forebay_device.arrays import Floats, Ints
from forebay_device.forecast.quantiles import LEVELS, MEDIAN
from forebay_device.messages.forecast import Skill

MOST_STRETCH = 3.0  # the log of the largest factor, and minus that of the smallest
_BEYOND = np.minimum(LEVELS, 1 - LEVELS)  # the share of levels that belongs beyond each quantile
_SIDE = np.sign(LEVELS - 0.5)
_RATE = 0.08
_NARROWEST_M = 1e-4

# Persistence takes over when the model's error exceeds its own by this factor and this margin.
_WORSE, _WORSE_M = 1.15, 0.001


def stretch(quantiles: Floats, factors: Floats) -> Floats:
    """Scales each quantile's distance from the median by the exponential of its factor."""
    median = quantiles[..., MEDIAN, None]
    return np.sort(median + np.exp(factors) * (quantiles - median))


def snap(quantiles: Floats, level: Floats | float, resolution: float | None) -> Floats:
    """Moves the median, within the 50% band, to a whole number of gauge divisions from `level`."""
    if resolution is None:
        return quantiles
    start, snapped = np.asarray(level)[..., None], quantiles.copy()
    divisions = np.rint((quantiles[..., MEDIAN] - start) / resolution)
    inner = quantiles[..., MEDIAN - 1], quantiles[..., MEDIAN + 1]
    snapped[..., MEDIAN] = (start + divisions * resolution).clip(*inner)
    return snapped


def fit_factors(quantiles: Floats, truth: Floats) -> Floats:
    """(lead, quantile): the factors that would have calibrated these forecasts."""
    factors = np.zeros(quantiles.shape[1:])
    for lead, known in enumerate(~np.isnan(truth.T)):
        if known.any():
            reach = _reach(quantiles[known, lead], truth[known, lead])
            needed = np.quantile(reach, 1 - _BEYOND, axis=0).diagonal()
            factors[lead] = np.log(needed.clip(0.5, 4)) * np.abs(_SIDE)
    return factors


def _reach(quantiles: Floats, level: Floats | float) -> Floats:
    """How far the level lay towards each quantile: 0 at the median, 1 at the quantile."""
    median = quantiles[..., MEDIAN, None]
    distance = np.maximum(np.abs(quantiles - median), _NARROWEST_M)
    return np.asarray((np.asarray(level)[..., None] - median) * _SIDE / distance)


class Verifier:
    """All that a forecaster remembers from one step to the next."""

    def __init__(self, factors: Floats, step: int, resolution: float | None = None) -> None:
        horizon = len(factors)
        self.factors, self._step = factors.copy(), step
        self._resolution = resolution
        self.time: int | None = None  # the newest cell observed
        self.fallback = False
        self._leads = np.arange(horizon)
        # Errors at long leads come in long runs, so each of them is less evidence.
        self._rates = _RATE / np.sqrt(self._leads[:, None] + 1) * np.abs(_SIDE)
        self._memory = max(100, 8 * horizon)
        # Forecasts not yet verified, by (slot of their valid time, lead), less the level that they
        # started from: the five uncalibrated quantiles, then the calibrated q05, q50 and q95.
        self._pending = np.full((horizon, horizon, 8), np.nan, np.float32)
        self._starts = np.full(horizon, np.nan)  # by slot of their issue time
        self._verified = 0
        self._means = np.zeros(4)  # model's error, persistence's, coverage, lean to persistence

    def observe(self, time: int, level: float) -> None:
        """Moves on to the cell at `time`, whose level is NaN if it is missing or in doubt."""
        if time == self.time:
            return
        if self.time is None or time != self.time + self._step:
            self._pending[:] = np.nan
        self.time = time
        now, horizon = time // self._step, len(self._leads)
        slot = self._pending[now % horizon]
        due = np.flatnonzero(~np.isnan(slot[:, 0]))
        if len(due) and not np.isnan(level):
            self._verify(
                due, slot[due].astype(float), level - self._starts[(now - 1 - due) % horizon]
            )
        slot[:] = np.nan

    def calibrate(self, quantiles: Floats, level: float) -> Floats:
        return snap(stretch(quantiles, self.factors), level, self._resolution)

    def issue(self, quantiles: Floats, level: float) -> Floats:
        """Calibrates the forecast made at the newest cell, and keeps it to verify."""
        assert self.time is not None
        now, horizon = self.time // self._step, len(self._leads)
        calibrated = self.calibrate(quantiles, level)
        kept = np.concatenate([quantiles, calibrated[:, ::2]], axis=1) - level
        self._pending[(now + 1 + self._leads) % horizon, self._leads] = kept
        self._starts[now % horizon] = level
        return calibrated

    def _verify(self, due: Ints, kept: Floats, moves: Floats) -> None:
        # A soft count of misses, so that a rounding difference between machines cannot grow.
        past = _reach(kept[:, :5], moves) * np.exp(-self.factors[due]) - 1
        missed = 0.5 + (10 * past).clip(-0.5, 0.5)
        moved = self.factors[due] + self._rates[due] * (missed - _BEYOND)
        self.factors[due] = moved.clip(-MOST_STRETCH, MOST_STRETCH)

        error, naive = np.abs(moves - kept[:, 6]).mean(), np.abs(moves).mean()
        inside = (kept[:, 5] - _NARROWEST_M <= moves) & (moves <= kept[:, 7] + _NARROWEST_M)
        # Bounded, so that one missed flood cannot by itself condemn the model.
        lean = (error - naive) / (error + naive + _WORSE_M)
        self._verified += 1
        weight = 1 / min(self._verified, self._memory)
        self._means += weight * (np.array([error, naive, inside.mean(), lean]) - self._means)

        error, naive, _, lean = self._means
        if self.fallback:
            self.fallback = bool(error > naive)
        elif self._verified >= self._memory:
            self.fallback = bool(error > _WORSE * naive + _WORSE_M and lean > 0.1)

    def skill(self) -> Skill | None:
        if not self._verified:
            return None
        error, naive, cover, _ = self._means.tolist()
        return Skill(
            verified=self._verified,
            mae_m=round(error, 5),
            persistence_mae_m=round(naive, 5),
            skill=round(1 - max(error, _NARROWEST_M) / max(naive, _NARROWEST_M), 3),
            cover90=round(cover, 3),
        )

    def dump(self, owner: str) -> bytes:
        buffer = io.BytesIO()
        counts = np.array([self.time or 0, self._verified, self.fallback])
        for array in (
            np.array(owner),
            counts,
            self.factors,
            self._pending,
            self._starts,
            self._means,
        ):
            np.save(buffer, array)
        return buffer.getvalue()

    def restore(self, state: bytes, owner: str) -> None:
        """Takes up a dumped state. One that is damaged, or another model's, is left alone."""
        buffer = io.BytesIO(state)
        try:
            name, counts, *arrays = (np.load(buffer) for _ in range(6))
        except (ValueError, EOFError):
            return
        if name == owner:
            self.time, self._verified = int(counts[0]) or None, int(counts[1])
            self.fallback = bool(counts[2])
            self.factors, self._pending, self._starts, self._means = arrays
