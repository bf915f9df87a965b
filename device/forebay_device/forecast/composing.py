"""Arrays as the parts of a `forecast` message."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from forebay_device.core.arrays import Floats
from forebay_device.messages.base import utc
from forebay_device.messages.forecast import AssumedWeather, ByLead, Point
from forebay_device.series.quantiles import DECIMALS
from forebay_device.series.weather import Run


def to_points(issued: int, step: int, quantiles: Floats) -> list[Point]:
    """From (lead, quantile). None at all, where there is no forecast."""
    if np.isnan(quantiles).any():
        return []
    rows = enumerate(quantiles.round(DECIMALS).tolist(), 1)
    return [
        Point(lead=lead, time=utc(issued + lead * step), q05=a, q25=b, q50=c, q75=d, q95=e)
        for lead, (a, b, c, d, e) in rows
    ]


def by_channel(channels: Iterable[str], values: Floats) -> ByLead:
    """Values (channel, lead) as a message holds them, without the channels that have none."""
    return {
        channel: [None if math.isnan(value) else value for value in row.round(DECIMALS).tolist()]
        for channel, row in zip(channels, values, strict=True)
        if not np.isnan(row).all()
    }


def assumed_weather(
    runs: Mapping[str, Run], channels: Sequence[str], plan: Floats, members: Floats
) -> list[AssumedWeather]:
    """Each of the channels' runs that gave a value which the plan had left out."""
    values = by_channel(channels, np.where(np.isnan(plan), members.mean(0), np.nan))
    assumed = []
    for run in dict.fromkeys(runs[name] for name in values if name in runs):
        own = {name: row for name, row in values.items() if runs[name] is run}
        count = max(len(run.values[name]) for name in own)
        assumed.append(
            AssumedWeather(source=run.source, issued=utc(run.issued), members=count, values=own)
        )
    return assumed
