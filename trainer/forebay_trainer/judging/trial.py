"""A model's forecasts over part of a record, beside what happened."""

from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property

import numpy as np

from forebay_device.arrays import Floats
from forebay_device.bundle.manifest import Manifest
from forebay_device.forecast.quantiles import MEDIAN
from forebay_device.series.grid import Grid
from forebay_trainer.diagnostics.coverage import runs
from forebay_trainer.evaluation.hindcast import Hindcast
from forebay_trainer.evaluation.truth import true_level


@dataclass(frozen=True)
class Trial:
    manifest: Manifest
    grid: Grid
    first: int  # the cell of the first issue
    quantiles: Floats  # (issue, lead, quantile); NaN where no forecast was issued
    zone: tzinfo | None = None
    planned: bool = True  # what the known-ahead channels went on to do stood in for the plan
    stands_in: bool = False  # for the same model trained on the whole record

    @classmethod
    def of(cls, result: Hindcast) -> "Trial":
        """The longest part outside the training period, or all of it if there is none."""
        # The forecast made at the last reading of training is unseen, but alone it is no test.
        tested = np.count_nonzero(result.unseen) > 1
        starts, lengths = runs(result.unseen | (not tested))
        start, count = int(starts[0]), int(lengths[0])
        quantiles, zone = result.quantiles[start : start + count], result.placed.zone
        first = result.first + start
        return cls(result.manifest, result.grid, first, quantiles, zone, result.planned)

    def __len__(self) -> int:
        return len(self.quantiles)

    @property
    def horizon(self) -> int:
        return int(self.quantiles.shape[1])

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
