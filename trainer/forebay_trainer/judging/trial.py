"""A model's forecasts over part of a record, beside what happened."""

from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property

import numpy as np

from forebay_device.arrays import Floats
from forebay_device.bundle.manifest import Manifest
from forebay_device.forecast.quantiles import MEDIAN
from forebay_device.series.grid import Grid


@dataclass(frozen=True)
class Trial:
    manifest: Manifest
    grid: Grid
    first: int  # the cell of the first issue
    quantiles: Floats  # (issue, lead, quantile); NaN where no forecast was issued
    zone: tzinfo | None = None
    validation: bool = False  # training did not fit these cells, but made its choices by them

    def __len__(self) -> int:
        return len(self.quantiles)

    @property
    def horizon(self) -> int:
        return int(self.quantiles.shape[1])

    @cached_property
    def level(self) -> Floats:
        """From the first issue to the last valid time."""
        seen = self.grid.level[self.first : self.first + len(self) + self.horizon]
        return np.pad(seen, (0, len(self) + self.horizon - len(seen)), constant_values=np.nan)

    @cached_property
    def persistence(self) -> Floats:
        """(issue,): the newest level known."""
        level = self.grid.level[: self.first + len(self)]
        newest = np.maximum.accumulate(np.arange(len(level)) * ~np.isnan(level))
        return level[newest[self.first :]]

    def observed(self, lead: int) -> Floats:
        """(issue,): the level `lead` steps after each issue."""
        return self.level[lead : lead + len(self)]

    def median(self, lead: int) -> Floats:
        return self.quantiles[:, lead - 1, MEDIAN]
