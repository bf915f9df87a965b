"""Hindcasts and forecasts as text."""

import json
from datetime import tzinfo
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from pydantic import JsonValue

from forebay_device.core.files import whole_file
from forebay_device.messages.forecast import Forecast, Point
from forebay_device.series.quantiles import DECIMALS, NAMES
from forebay_trainer.evaluation.hindcast import Hindcast

_ROWS_AT_ONCE = 200_000
_TIMES = ("issued", "expires", "time")


def write_csv(result: Hindcast, path: Path) -> None:
    """Each time is formatted once, and the levels as decimals: many times quicker than pandas."""
    grid, horizon = result.grid, result.manifest.horizon
    seconds = grid.start + grid.step * np.arange(result.first, len(grid) + horizon)
    times = pl.Series([time.isoformat() for time in result.placed.times(seconds).to_pydatetime()])
    at_once = _ROWS_AT_ONCE // horizon
    with whole_file(path) as file:
        for first in range(0, len(result), at_once):
            quantiles = result.quantiles[first : first + at_once].reshape(-1, len(NAMES))
            issues, leads = np.divmod(first * horizon + np.arange(len(quantiles)), horizon)
            when = {
                "issue_time": times.gather(issues),
                "lead": leads + 1,
                "valid_time": times.gather(issues + leads + 1),
            }
            levels = pl.DataFrame(quantiles, NAMES, orient="row", nan_to_null=True)
            rows = pl.DataFrame(when).hstack(levels.cast(pl.Decimal(scale=DECIMALS)))
            file.write(rows.write_csv(include_header=not first).encode())


def as_json(message: Forecast, zoned: bool) -> str:
    """For a record without a zone, the times stay without one."""
    document = message.model_dump(mode="json")
    return json.dumps(document if zoned else _without_zone(document), ensure_ascii=False)


def _without_zone(part: JsonValue, key: str = "") -> JsonValue:
    if isinstance(part, dict):
        return {name: _without_zone(value, name) for name, value in part.items()}
    if isinstance(part, list):
        return [_without_zone(item) for item in part]
    return part.removesuffix("Z") if isinstance(part, str) and key in _TIMES else part


def as_frame(message: Forecast, zone: tzinfo | None) -> pd.DataFrame:
    """plan, lead, time and the five quantiles: a row for each lead of each plan."""
    parts = [(message.plan, message.points), *((a.plan, a.points) for a in message.alternatives)]
    rows = [
        {"plan": plan and plan.name, **dict(point)} for plan, points in parts for point in points
    ]
    frame = pd.DataFrame(rows, columns=["plan", *Point.model_fields])
    return frame.assign(time=pd.to_datetime(frame["time"], utc=True).dt.tz_convert(zone))


def as_table(message: Forecast, zone: tzinfo | None) -> str:
    lines = [f"{message.model.name}: quality {message.quality.state}"]
    lines += [f"  - {reason}" for reason in message.quality.reasons]
    lines += [f"  - assumes {run.source}'s {', '.join(run.values)}" for run in message.weather]
    lines += [
        f"  - {other.plan.name} is outside what training saw: {', '.join(other.plan.out_of_range)}"
        for other in message.alternatives
        if other.plan.out_of_range
    ]
    if message.points:
        frame = as_frame(message, zone).fillna({"plan": "no plan"})
        cells = frame.apply("{0.q50:.3f} ({0.q05:.3f} to {0.q95:.3f})".format, axis=1)
        wide = frame.assign(cell=cells).pivot(index=["lead", "time"], columns="plan", values="cell")
        table = wide[frame["plan"].unique()].reset_index().to_string(index=False)
        lines += ["Level in metres: the median, and the 90% band.", table]
    return "\n".join(lines)
