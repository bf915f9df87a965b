"""Checked readings on a regular grid, using only the past.

The cell at time t holds what was read in (t - step, t]: the newest usable value, the sum for rain,
and for a water surface the newest value less its waves. A cell with no usable reading is NaN;
nothing is carried into it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from forebay_device.core.arrays import Bools, Codes, Floats, Ints
from forebay_device.series import waves
from forebay_device.series.channels import LEVEL, meaning
from forebay_device.series.checks import Reason, usable

_CELLS_AT_ONCE = 8_192
_JUMP = int(Reason.JUMP)  # NumPy is slow to compare with an enumeration


@dataclass(frozen=True)
class Readings:
    """One channel's readings, oldest first."""

    times: Floats  # seconds since 1970
    values: Floats
    reasons: Codes


@dataclass(frozen=True)
class Grid:
    """Every channel's value at each of a run of equal steps."""

    start: int  # the first cell's time, in seconds since 1970
    step: int
    channels: tuple[str, ...]  # the level first
    values: Floats  # (channel, cell)
    jumps: Bools  # cells whose level is a jump that nothing had confirmed when it was read
    clock_shift: int = 0  # added to a time, gives the clock that the model was trained on

    def __len__(self) -> int:
        return int(self.values.shape[1])

    @property
    def level(self) -> Floats:
        return np.asarray(self.values[0])

    @property
    def times(self) -> Ints:
        return self.start + self.step * np.arange(len(self))

    @property
    def end(self) -> int:
        return self.start + self.step * (len(self) - 1)

    def cut(self, first: int, stop: int) -> "Grid":
        return replace(
            self,
            start=self.start + first * self.step,
            values=self.values[:, first:stop],
            jumps=self.jumps[first:stop],
        )

    def select(self, channels: Sequence[str]) -> "Grid":
        """These channels in this order. One that the grid lacks is all missing."""
        if tuple(channels) == self.channels:
            return self
        rows, absent = (
            dict(zip(self.channels, self.values, strict=True)),
            np.full(len(self), np.nan),
        )
        values = np.stack([rows.get(channel, absent) for channel in channels])
        return replace(self, channels=tuple(channels), values=values)


def cell_time(time: float, step: int, phase: int = 0) -> int:
    """The time of the cell that a reading falls in. Cells lie at `phase` plus whole steps."""
    return int(-((phase - time) // step)) * step + phase


def to_grid(
    readings: Mapping[str, Readings], start: int, end: int, step: int, clock_shift: int = 0
) -> Grid:
    """The cells from `start` to `end`, both included."""
    channels = (LEVEL, *(channel for channel in readings if channel != LEVEL))
    count = (end - start) // step + 1
    values, jumps = np.full((len(channels), count), np.nan), np.zeros(count, bool)
    for channel, series in readings.items():
        cells = np.ceil((series.times - start) / step).astype(np.int64)
        kept = (usable(series.reasons) & (cells >= 0) & (cells < count)).nonzero()[0]
        cells, row = cells[kept], values[channels.index(channel)]
        is_last = np.ones(len(kept), bool)
        is_last[:-1] = cells[1:] > cells[:-1]
        lasts = is_last.nonzero()[0]
        read, newest = cells[lasts], kept[lasts]
        if meaning(channel).summed:
            row[read] = np.bincount(cells, series.values[kept])[read]
        else:
            row[read] = series.values[newest]
        if meaning(channel).stage and len(lasts) < len(kept):
            lasts = lasts[lasts - cells.searchsorted(read) + 1 >= waves.FEWEST]
            row[cells[lasts]] = _under_waves(series, kept, cells, lasts)
        if channel == LEVEL:
            jumps[read] = series.reasons[newest] == _JUMP
    return Grid(start, step, channels, values, jumps, clock_shift)


def _under_waves(series: Readings, kept: Ints, cells: Ints, lasts: Ints) -> Floats:
    """The level at these of the `kept` readings, each the last of its cell."""
    levels = np.empty(len(lasts))
    for first in range(0, len(lasts), _CELLS_AT_ONCE):
        ends = lasts[first : first + _CELLS_AT_ONCE, None]
        rows = ends + np.arange(1 - waves.READINGS, 1)
        inside = (rows >= 0) & (cells.take(rows, mode="clip") == cells[ends])
        rows = kept.take(rows, mode="clip")
        # A jump is left as it was read: the windows decide whether it was a spike.
        inside[:, :-1] &= series.reasons[rows[:, -1:]] != _JUMP
        values = np.where(inside, series.values[rows], np.nan)
        levels[first : first + len(ends)] = waves.steadied(series.times[rows], values)
    return levels
