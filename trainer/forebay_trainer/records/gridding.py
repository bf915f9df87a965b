"""A tidy record on the station's grid."""

import numpy as np
import pandas as pd

from forebay_device.arrays import Floats
from forebay_device.errors import ForebayError
from forebay_device.series.channels import LEVEL
from forebay_device.series.checks import check
from forebay_device.series.durations import MAX_STEP_S, MIN_STEP_S, format_duration
from forebay_device.series.grid import Grid, Readings, cell_time, to_grid

MAX_CELLS = 60_000_000  # over a century of minutes


def seconds(frame: pd.DataFrame) -> Floats:
    """A record's times as seconds since 1970. Times without a zone count as if they were UTC."""
    return np.asarray(frame.index.values.astype("datetime64[us]").view(np.int64) / 1e6)


def grid_record(frame: pd.DataFrame, step: int | None = None, phase: int | None = None) -> Grid:
    """Check every channel and grid it, from the first row to the last, as a station would."""
    times = seconds(frame)
    paced = times[frame[LEVEL].notna().to_numpy()] if LEVEL in frame else times
    step = step or infer_step(paced)
    phase = int(_commonest(np.ceil(paced) % step)) if phase is None else phase
    start, end = cell_time(times[0], step, phase), cell_time(times[-1], step, phase)
    if (end - start) // step > MAX_CELLS:
        raise ForebayError(f"the record is too long for steps of {format_duration(step)}")
    readings = {}
    for channel in frame.columns:
        values = frame[channel].to_numpy()
        readings[channel] = Readings(times, values, check(channel, values))
    return to_grid(readings, start, end, step)


def infer_step(times: Floats) -> int:
    if len(times) < 2:
        raise ForebayError("one reading does not show the step: give it with --step")
    return int(np.clip(_commonest(np.diff(times).round()), MIN_STEP_S, MAX_STEP_S))


def _commonest(values: Floats) -> float:
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()])
