"""A new model's probation: it and the model before it forecast side by side on live readings."""

from dataclasses import replace
from datetime import tzinfo

import numpy as np
from pydantic import BaseModel

from forebay_device.arrays import Floats
from forebay_device.forecast.model import Model, ModelFailure
from forebay_device.forecast.quantiles import MEDIAN
from forebay_device.forecast.windows import windows_at
from forebay_device.series.grid import Grid

# Clearly worse: (times the old error, plus metres, on this share of steps, after so many horizons,
# and at least so many steps). Errors come in runs, so a small difference needs long to show.
_CLEARLY_WORSE = ((1.25, 0.002, 2 / 3, 2.0, 48), (3.0, 0.02, 0.9, 1.0, 10))


def usual_length(horizon: int) -> int:
    return max(100, 8 * horizon)


class Tally(BaseModel):
    """Over the steps at which both models' forecasts have been verified."""

    version: int
    steps: int = 0
    worse: int = 0
    error_m: float = 0.0
    old_error_m: float = 0.0

    def add(self, error_m: float, old_error_m: float) -> None:
        self.steps, self.worse = self.steps + 1, self.worse + (error_m > old_error_m)
        self.error_m += (error_m - self.error_m) / self.steps
        self.old_error_m += (old_error_m - self.old_error_m) / self.steps

    def clearly_worse(self, horizon: int, length: int) -> bool:
        return any(
            self.steps >= min(max(horizons * horizon, steps), length)
            and self.error_m > times * self.old_error_m + margin_m
            and self.worse >= share * self.steps
            for times, margin_m, share, horizons, steps in _CLEARLY_WORSE
        )

    def __str__(self) -> str:
        return (
            f"over {self.steps} live steps its mean error was {self.error_m:.4f} m, and the "
            f"previous model's {self.old_error_m:.4f} m"
        )


class Probation:
    def __init__(self, model: Model, previous: Model, tally: Tally, length: int | None) -> None:
        self.tally, self._models = tally, (model, previous)
        self.length = length or usual_length(model.manifest.horizon)
        self._horizon = min(model.manifest.horizon, previous.manifest.horizon)
        self._pending: dict[int, Floats] = {}  # by issue time: (model, lead), the medians

    @property
    def failed(self) -> bool:
        return self.tally.clearly_worse(self._horizon, self.length)

    @property
    def served(self) -> bool:
        return self.tally.steps >= self.length

    def observe(self, grid: Grid, zone: tzinfo) -> None:
        """Scores both on the grid's newest level, then has both forecast from it."""
        now, step = grid.end, grid.step
        if now in self._pending:
            return
        due = [
            self._pending[now - lead * step][:, lead - 1]
            for lead in range(1, self._horizon + 1)
            if now - lead * step in self._pending
        ]
        errors = np.abs(np.reshape(due, (-1, 2)) - grid.level[-1])
        errors = errors[~np.isnan(errors).any(axis=1)]
        if len(errors) and not grid.jumps[-1]:
            self.tally.add(*errors.mean(axis=0).tolist())
        oldest = now - self._horizon * step
        self._pending = {time: kept for time, kept in self._pending.items() if oldest < time < now}
        self._pending[now] = np.stack([self._median(each, grid, zone) for each in self._models])

    def _median(self, model: Model, grid: Grid, zone: tzinfo) -> Floats:
        """With no plan, since operators who depart from theirs are no fault of a model's."""
        manifest = model.manifest
        own = replace(grid, clock_shift=manifest.placement(zone, grid.end)[1])
        plan = np.full((1, len(manifest.known_ahead), manifest.horizon), np.nan)
        cells = np.array([len(grid) - 1])
        windows = windows_at(own.select(manifest.channel_names), cells, model.window, plan)
        try:
            quantiles = model.predict(windows).quantiles
        except ModelFailure:  # as on the station, persistence stands in
            quantiles = model.baseline(windows)
        return quantiles[0, : self._horizon, MEDIAN]
