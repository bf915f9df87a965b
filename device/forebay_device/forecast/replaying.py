"""A model's uncalibrated forecasts at every cell of a stretch of the past, batch by batch."""

import os
from collections import deque
from collections.abc import Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from forebay_device.bundle.manifest import Manifest
from forebay_device.core.arrays import Ints
from forebay_device.forecast.evaluation import predict
from forebay_device.forecast.model import Model, Prediction
from forebay_device.series.grid import Grid
from forebay_device.series.weather import Ahead, Runs
from forebay_device.series.windows import Windows, ahead, windows_at

# An issue time takes four windows of values for each channel, and about this many more to work
# in, or for persistence one for each lead.
_WORKING_ROWS = 30

Batch = tuple[int, Windows, Prediction]  # with its first issue time


@dataclass(frozen=True)
class Pace:
    """How much of a machine a replay may take."""

    batch_values: int
    threads: int


STATION = Pace(600_000, threads=1)
WORKSTATION = Pace(16_000_000, threads=min(os.cpu_count() or 1, 4))


def weather_at(weather: Runs, manifest: Manifest, times: Ints, delay_s: float = 0) -> Ahead:
    return weather.ahead(times, manifest.known_ahead, manifest.step, manifest.horizon, delay_s)


def predictions(
    model: Model, grid: Grid, cells: range, foreseen: Collection[str], weather: Runs, pace: Pace
) -> Iterator[Batch]:
    """The true future of the `foreseen` channels is the plan, unless they are the weather's."""
    manifest = model.manifest
    rows = 4 * len(manifest.channels) + (_WORKING_ROWS if manifest.members else manifest.horizon)
    size = max(1, pace.batch_values // (rows * model.window))
    hidden = [name not in foreseen or name in weather.channels for name in manifest.known_ahead]

    def batch(start: int) -> Batch:
        issues = np.arange(start, min(start + size, cells.stop))
        times = grid.start + issues * grid.step
        plan = ahead(grid, issues, manifest.known_ahead, manifest.horizon)
        plan[:, np.array(hidden, bool)] = np.nan
        windows = windows_at(grid, issues, model.window, plan)
        return int(times[0]), windows, predict(model, windows, weather_at(weather, manifest, times))

    if pace.threads == 1:
        yield from map(batch, cells[::size])
        return
    with ThreadPoolExecutor(pace.threads, "replay") as pool:
        under_way: deque[Future[Batch]] = deque()  # only a few, or all would wait in memory
        for start in cells[::size]:
            under_way.append(pool.submit(batch, start))
            if len(under_way) > pace.threads:
                yield under_way.popleft().result()
        while under_way:
            yield under_way.popleft().result()
