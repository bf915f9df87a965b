"""How complete a record is, and what the quality checks make of it."""

from dataclasses import dataclass

import numpy as np

from forebay_device.arrays import Floats, Ints
from forebay_device.series.checks import Reason, check, lasted
from forebay_device.series.grid import Grid


@dataclass(frozen=True)
class Flagged:
    """Rows of one channel, by what the checks found."""

    impossible: Ints  # sentinels, and values out of range
    spikes: Ints  # jumps that the next reading undid
    steps: Ints  # jumps that lasted
    flat: Ints


def flagged(channel: str, values: Floats) -> Flagged:
    reasons = check(channel, values)
    impossible = np.isin(reasons, [Reason.SENTINEL, Reason.RANGE])
    jumps = np.flatnonzero(reasons == Reason.JUMP)
    undone = _undone(np.where(impossible, np.nan, values), jumps)
    flat = np.flatnonzero(reasons == Reason.FLAT)
    return Flagged(np.flatnonzero(impossible), undone, np.setdiff1d(jumps, undone), flat)


def spikes(grid: Grid) -> Ints:
    """The cells whose level turned out to be a spike."""
    return _undone(grid.level, np.flatnonzero(grid.jumps))


def _undone(values: Floats, jumps: Ints) -> Ints:
    known = np.flatnonzero(~np.isnan(values))
    at = np.searchsorted(known, jumps)
    at = at[(at > 0) & (at < len(known) - 1)]
    before, jumped, after = (values[known[at + shift]] for shift in (-1, 0, 1))
    return known[at[~lasted(before, jumped, after)]]


def gaps(values: Floats) -> tuple[Ints, Ints]:
    """The first cell and the length of each run of missing values, longest first."""
    edges = np.flatnonzero(np.diff(np.isnan(values), prepend=False, append=False))
    starts, lengths = edges[::2], edges[1::2] - edges[::2]
    order = np.argsort(-lengths, kind="stable")
    return starts[order], lengths[order]
