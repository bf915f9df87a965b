"""A bundle run over a record, through the station's own forecast path."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
import pandas as pd
from tqdm import tqdm

from forebay_device.arrays import Bools, Floats
from forebay_device.bundle.archive import Bundle
from forebay_device.bundle.manifest import Manifest
from forebay_device.errors import ForebayError
from forebay_device.forecast.forecaster import Forecaster
from forebay_device.forecast.model import Model
from forebay_device.forecast.quantiles import NAMES
from forebay_device.series.grid import Grid
from forebay_trainer.evaluation.placing import Placed, place


@dataclass(frozen=True)
class Hindcast:
    manifest: Manifest
    placed: Placed
    first: int  # the grid's cell of the first issue time
    planned: bool
    quantiles: Floats  # (issue, lead, quantile); NaN where the station would have had no forecast

    @property
    def grid(self) -> Grid:
        return self.placed.grid

    @cached_property
    def times(self) -> pd.DatetimeIndex:
        """The issue times, in the record's zone."""
        return self.placed.times(self.grid.times[self.first :])

    @cached_property
    def unseen(self) -> Bools:
        """(issue,): forecasts that are a test, since training saw none of what they forecast."""
        manifest, clock = self.manifest, self.grid.times[self.first :] + self.grid.clock_shift
        if manifest.trained_from is None or manifest.trained_until is None:
            return np.ones(len(clock), bool)
        before = clock + manifest.horizon * manifest.step < manifest.trained_from
        return np.asarray(before | (clock >= manifest.trained_until))

    def rows(self) -> pd.DataFrame:
        """issue_time, lead, valid_time and the five quantiles."""
        horizon = self.manifest.horizon
        issued = np.repeat(self.grid.times[self.first :], horizon)
        leads = np.tile(np.arange(1, horizon + 1), len(self.quantiles))
        return pd.DataFrame(
            {
                "issue_time": self.placed.times(issued),
                "lead": leads,
                "valid_time": self.placed.times(issued + leads * self.grid.step),
                **dict(zip(NAMES, self.quantiles.reshape(-1, len(NAMES)).T, strict=True)),
            }
        )


def hindcast(
    bundle: Bundle,
    frame: pd.DataFrame,
    start: str | datetime | None = None,
    planned: bool = True,
    progress: bool = False,
) -> Hindcast:
    """Forecasts at every step of a tidy record from `start`, by default the first after training.

    If `planned`, what the known-ahead channels went on to do stands in for the plan.
    """
    manifest = bundle.manifest
    placed = place(frame, manifest)
    grid = placed.grid
    if start is None:
        since = (manifest.trained_until or grid.start) - grid.clock_shift + 1
    else:
        since = placed.seconds(start)
    first = int(np.searchsorted(grid.times, since))
    if first == len(grid):
        limit = "the end of the training period" if start is None else str(start)
        end = placed.times(grid.times[-1:])[0].isoformat()
        raise ForebayError(f"nothing to hindcast: the record ends at {end}, not after {limit}")

    batches, hidden = [], None if progress else True
    with tqdm(desc="hindcast", total=len(grid) - first, disable=hidden, leave=False) as bar:
        for batch in Forecaster(Model(bundle)).replay(grid, first, planned):
            batches.append(batch)
            bar.update(len(batch))
    return Hindcast(manifest, placed, first, planned, np.concatenate(batches))
