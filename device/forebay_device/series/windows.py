"""Trailing windows: all that a model may see at an issue time."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from forebay_device.core.arrays import Bools, Floats, Ints, sliding
from forebay_device.series.channels import meaning
from forebay_device.series.checks import lasted
from forebay_device.series.grid import Grid


@dataclass(frozen=True)
class Windows:
    """The trailing window of every channel, and the plan, at each of several issue times."""

    channels: tuple[str, ...]  # the level first
    step: int
    clock: Ints  # (issue,) the issue time on the model's clock, in seconds since 1970
    values: Floats  # (issue, channel, cell), the newest cell last; NaN where missing
    plan: Floats  # (issue, known-ahead channel, lead); NaN where nothing is planned
    suspect: Bools  # (issue,) the newest level is a jump that nothing has confirmed yet

    def __len__(self) -> int:
        return len(self.clock)

    @cached_property
    def age(self) -> Ints:
        """(issue, channel): steps since the newest value; the window's length if there is none."""
        age, stale = np.zeros(self.values.shape[:2], np.int64), np.isnan(self.values[..., -1])
        if stale.any():
            known = ~np.isnan(self.values[stale][:, ::-1])
            age[stale] = np.where(known.any(-1), known.argmax(-1), known.shape[-1])
        return age

    @cached_property
    def newest(self) -> Floats:
        """(issue, channel): the newest value, or NaN."""
        newest, stale = self.values[..., -1].copy(), self.age.nonzero()
        newest[stale] = self.values[(*stale, self.values.shape[-1] - 1 - self.age[stale])]
        return newest

    @cached_property
    def filled(self) -> Floats:
        """`values` with gaps bridged by straight lines, and the ends held. Rain gaps become 0.

        A channel with no value at all stays NaN.
        """
        gaps = np.isnan(self.values)
        if not gaps.any():
            return self.values
        filled = bridge(self.values)
        for row, channel in enumerate(self.channels):
            if meaning(channel).summed:
                filled[:, row] *= ~gaps[:, row]
        return filled

    def take(self, rows: Ints | Bools) -> "Windows":
        return replace(
            self,
            clock=self.clock[rows],
            values=self.values[rows],
            plan=self.plan[rows],
            suspect=self.suspect[rows],
        )

    def last(self, cells: int) -> "Windows":
        """The newest cells only, so that a member sees the same in a blend as it did alone."""
        if cells == self.values.shape[-1]:
            return self
        return replace(self, values=self.values[..., -cells:])

    def without_plan(self) -> "Windows":
        return replace(self, plan=np.full_like(self.plan, np.nan))

    def without_newest_level(self, among: Bools | slice = slice(None)) -> "Windows":
        values, rows = self.values.copy(), np.arange(len(self))[among]
        values[rows, 0, (values.shape[-1] - 1 - self.age[rows, 0]).clip(0)] = np.nan
        return replace(self, values=values, suspect=np.zeros_like(self.suspect))


def windows_at(grid: Grid, cells: Ints, length: int, plan: Floats) -> Windows:
    """The `length` cells up to each of `cells`, less the jumps that have proved spikes."""
    values = _runs(grid.values, cells - length + 1, length, np.nan)
    suspect = np.zeros(len(cells), bool)
    if grid.jumps[max(cells.min() - length + 1, 0) : cells.max() + 1].any():
        rows, columns = _runs(grid.jumps[None], cells - length + 1, length, False)[:, 0].nonzero()
        touched, local = np.unique(rows, return_inverse=True)
        level = np.pad(values[touched, 0], ((0, 0), (1, 1)), constant_values=np.nan)
        earlier, later = _neighbours(~np.isnan(level))
        before = level[local, earlier[local, columns]]
        after = level[local, later[local, columns + 2]]
        spike = ~np.isnan(after) & ~lasted(before, level[local, columns + 1], after)
        if spike.any():
            values = values.copy()
            values[rows[spike], 0, columns[spike]] = np.nan
        suspect[rows[np.isnan(after) & ~np.isnan(before)]] = True
    clock = grid.start + grid.clock_shift + cells * grid.step
    return Windows(grid.channels, grid.step, clock, values, plan, suspect)


def ahead(grid: Grid, cells: Ints, channels: tuple[str, ...], horizon: int) -> Floats:
    """(issue, channel, lead): what the grid holds after each of `cells`; NaN past its end."""
    rows = [grid.channels.index(channel) for channel in channels]
    first = int(cells.min()) + 1
    stretch = grid.values[rows, first : int(cells.max()) + horizon + 1]
    return _runs(stretch, cells + 1 - first, horizon, np.nan).copy()


def bridge(values: Floats) -> Floats:
    """A copy with NaN along the last axis bridged by straight lines, and the ends held."""
    bridged, gaps = values.copy(), np.isnan(values)
    broken = gaps.any(-1) & ~gaps.all(-1)
    if broken.any():
        series, holes = values[broken], gaps[broken]
        earlier, later = _neighbours(~holes)
        rows, columns = np.nonzero(holes)
        earlier, later = earlier[rows, columns], later[rows, columns]
        before, after = series[rows, earlier], series[rows, later]
        line = before + (after - before) * (columns - earlier) / np.maximum(later - earlier, 1)
        series[rows, columns] = np.where(np.isnan(line), np.fmax(before, after), line)
        bridged[broken] = series
    return bridged


def _neighbours(known: Bools) -> tuple[Ints, Ints]:
    """The nearest known column at or before each one, and at or after it; else the row's end."""
    columns = np.arange(known.shape[1])
    earlier = np.maximum.accumulate(columns * known, axis=1)
    later = np.minimum.accumulate(np.where(known, columns, columns[-1])[:, ::-1], axis=1)[:, ::-1]
    return earlier, later


def _runs(values: Floats | Bools, firsts: Ints, length: int, absent: float) -> Floats:
    """(run, row, cell): `length` columns from each of `firsts`, padded outside the array.

    Runs in a row are a read-only view, in which each value is held once and stays in the cache.
    """
    low, high = int(firsts.min()), int(firsts.max()) + length
    inside = values[:, max(low, 0) : max(high, 0)]
    padded = np.full((len(values), high - low), absent, values.dtype)
    padded[:, max(-low, 0) :][:, : inside.shape[1]] = inside
    runs = sliding(padded, length).transpose(1, 0, 2)
    in_a_row = (firsts[1:] - firsts[:-1] == 1).all()
    return runs if in_a_row else np.ascontiguousarray(runs[firsts - low])
