"""A bundle run over a record, through the station's own forecast path."""

from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from functools import cached_property

import numpy as np
import pandas as pd
from tqdm import tqdm

from forebay_device.bundle.archive import Bundle
from forebay_device.bundle.manifest import Manifest
from forebay_device.core.arrays import Bools, Floats, Ints
from forebay_device.core.errors import ForebayError
from forebay_device.forecast.forecaster import Forecaster
from forebay_device.forecast.model import Model
from forebay_device.series.grid import Grid
from forebay_device.series.quantiles import MEDIAN, NAMES
from forebay_device.series.weather import Runs
from forebay_trainer.dataset.truth import runs, true_level
from forebay_trainer.dataset.weather import BUNDLES, rains, shared_channels, simulated_runs
from forebay_trainer.evaluation.placing import Placed, place
from forebay_trainer.threads import one_blas_thread


@dataclass(frozen=True)
class Hindcast:
    """A bundle's forecast at every step of a record, beside the levels that came."""

    manifest: Manifest
    placed: Placed
    first: int  # the grid's cell of the first issue time
    planned: bool
    quantiles: Floats  # (issue, lead, quantile); NaN where the station would have had no forecast
    stands_in: bool = False  # for the same model trained on the whole record
    weather: tuple[str, ...] = ()  # the channels that came from forecasts as they were issued
    simulated: tuple[str, ...] = ()  # and those whose forecasts were true rain with errors put in

    def __len__(self) -> int:
        return len(self.quantiles)

    @property
    def horizon(self) -> int:
        return int(self.quantiles.shape[1])

    @property
    def foreseen(self) -> tuple[str, ...]:
        """The channels whose true future stood in for a plan."""
        names = self.manifest.known_ahead if self.planned else ()
        return tuple(name for name in names if name not in self.weather + self.simulated)

    @cached_property
    def _true_level(self) -> Floats:
        return true_level(self.grid)

    @cached_property
    def level(self) -> Floats:
        """From the first issue to the last valid time, without spikes."""
        seen = self._true_level[self.first : self.first + len(self) + self.horizon]
        return np.pad(seen, (0, len(self) + self.horizon - len(seen)), constant_values=np.nan)

    @cached_property
    def persistence(self) -> Floats:
        """(issue,): the newest level known."""
        level = self._true_level[: self.first + len(self)]
        newest = np.maximum.accumulate(np.arange(len(level)) * ~np.isnan(level))
        return level[newest[self.first :]]

    def observed(self, lead: int) -> Floats:
        """(issue,): the level `lead` steps after each issue."""
        return self.level[lead : lead + len(self)]

    def median(self, lead: int) -> Floats:
        return self.quantiles[:, lead - 1, MEDIAN]

    @property
    def zone(self) -> tzinfo | None:
        return self.placed.zone

    @property
    def grid(self) -> Grid:
        return self.placed.grid

    @cached_property
    def _seconds(self) -> Ints:
        return self.grid.times[self.first : self.first + len(self)]

    @cached_property
    def times(self) -> pd.DatetimeIndex:
        """The issue times, in the record's zone."""
        return self.placed.times(self._seconds)

    @cached_property
    def unseen(self) -> Bools:
        """(issue,): forecasts that are a test, since training saw none of what they forecast."""
        manifest, clock = self.manifest, self._seconds + self.grid.clock_shift
        if manifest.trained_from is None or manifest.trained_until is None:
            return np.ones(len(clock), bool)
        before = clock + manifest.horizon * manifest.step < manifest.trained_from
        return np.asarray(before | (clock >= manifest.trained_until))

    def tested(self) -> "Hindcast":
        """The longest part outside the training period, or all of it if there is none."""
        # The forecast made at the last reading of training is unseen, but alone it is no test.
        if np.count_nonzero(self.unseen) < 2:
            return self
        start, count = (int(longest[0]) for longest in runs(self.unseen))
        quantiles = self.quantiles[start : start + count]
        return replace(self, first=self.first + start, quantiles=quantiles)

    def rows(self) -> pd.DataFrame:
        """issue_time, lead, valid_time and the five quantiles."""
        horizon = self.manifest.horizon
        issued = np.repeat(self._seconds, horizon)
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
    weather: Runs | None = None,
    perfect_rain: bool = False,
) -> Hindcast:
    """Forecasts at each step of a tidy record from `start`, by default the first after training."""
    manifest = bundle.manifest
    if absent := [name for name in manifest.tables if name not in frame]:
        raise ForebayError(f"the bundle needs the channels {', '.join(absent)} in the record")
    if weather:
        shared_channels(weather, manifest.known_ahead, BUNDLES)
    placed = place(frame, manifest)
    grid = placed.grid
    if start is None:
        since: float = (manifest.trained_until or grid.start) - grid.clock_shift + 1
    else:
        since = placed.seconds(start)
    first = int(np.searchsorted(grid.times, since))
    if first == len(grid):
        limit = "the end of the training period" if start is None else str(start)
        end = placed.times(grid.times[-1:])[0].isoformat()
        raise ForebayError(f"nothing to hindcast: the record ends at {end}, not after {limit}")
    return hindcast_on_grid(bundle, placed, first, planned, weather, progress, perfect_rain)


def hindcast_on_grid(
    bundle: Bundle,
    placed: Placed,
    first: int,
    planned: bool = True,
    weather: Runs | None = None,
    progress: bool = False,
    perfect_rain: bool = False,
) -> Hindcast:
    """Forecasts from the cell `first` on. A channel that `weather` gives comes from it alone.

    If `planned`, what the other known-ahead channels went on to do stands in for the plan. Rain is
    then given with simulated errors, unless `perfect_rain` is asked for.
    """
    manifest, weather = bundle.manifest, weather or Runs()
    grid, names = placed.grid.select(manifest.channel_names), manifest.known_ahead
    issued = tuple(name for name in names if name in weather.channels)
    simulated = tuple(n for n in rains(names) if planned and not perfect_rain and n not in issued)
    if simulated:
        weather = Runs([*weather.runs, *simulated_runs(grid, simulated, manifest.horizon, first)])

    batches, hidden = [], None if progress else True
    bar = tqdm(desc="hindcast", total=len(grid) - first, disable=hidden, leave=False)
    with bar, one_blas_thread():
        for batch in Forecaster(Model(bundle)).replay(grid, first, planned, weather):
            batches.append(batch)
            bar.update(len(batch))
    quantiles = np.concatenate(batches)
    return Hindcast(
        manifest, placed, first, planned, quantiles, weather=issued, simulated=simulated
    )
