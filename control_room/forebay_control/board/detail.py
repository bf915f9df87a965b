"""All that one station's page shows."""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby

from forebay_control.board.events import Event
from forebay_control.board.history import History, StoredReading, kept_s
from forebay_control.board.station import LEVEL, Station

MOST_POINTS = 1200  # in one line of a chart
MOST_CHANNELS, MOST_FLAGS = 32, 300

Series = list[tuple[float, float | None]]  # by time in seconds since 1970; None breaks the line


@dataclass(frozen=True)
class Past:
    since: float
    step_s: float
    lead: int
    channels: dict[str, Series]
    flags: list[tuple[float, str, str]]  # time, channel and why, newest first
    earlier: list[list[float]]  # valid time, q05, q50 and q95 of the forecasts made at `lead`
    events: list[Event]


def is_rain(channel: str) -> bool:
    return channel.partition("_")[0] == "rain"


def past(
    history: History, station: Station, now: float, steps: int | None, lead: int | None
) -> Past:
    step, horizon = station.step_s, len(station.forecast.points) if station.forecast else 0
    lead = lead or max(horizon // 2, 1)
    # A station that has fallen silent still shows how it ended.
    end = min(station.levels[-1][0], now) if station.levels else now
    since = end - min((steps or max(2 * horizon, 36)) * step, kept_s(step))
    readings = history.readings(station.id, since)
    flags = [(time, *each) for time, _, flagged in readings for each in flagged.items()]
    return Past(
        since=since,
        step_s=step,
        lead=lead,
        channels=_channels(station, readings, since),
        flags=flags[: -MOST_FLAGS - 1 : -1],
        earlier=history.forecasts(station.id, since - lead * step, lead),
        events=history.events(station.id),
    )


def _channels(station: Station, readings: list[StoredReading], since: float) -> dict[str, Series]:
    # By time, so that the good sample after a spike takes its place.
    found: dict[str, dict[float, float | None]] = defaultdict(dict)
    found[LEVEL] = {time: level for time, level in station.levels if time >= since}
    for time, values, _ in readings:
        for channel, value in values.items():
            found[channel][time] = value
    series = {name: sorted(found[name].items()) for name in list(found)[:MOST_CHANNELS]}
    return {
        name: _summed(points, station.step_s)
        if is_rain(name)
        else _thinned(_broken(points, station.stale_after_s))
        for name, points in series.items()
    }


def _summed(points: Series, step_s: float) -> Series:
    """The amount in each step, at the step's end."""
    measured = ((time, value) for time, value in points if value is not None)
    steps = groupby(measured, key=lambda point: math.ceil(point[0] / step_s))
    return [(step * step_s, round(sum(value for _, value in each), 3)) for step, each in steps]


def _broken(points: Series, longest_s: float) -> Series:
    """No line is drawn across a gap."""
    broken: Series = []
    for point in points:
        if broken and point[0] - broken[-1][0] > longest_s:
            broken.append((broken[-1][0] + longest_s, None))
        broken.append(point)
    return broken


def _thinned(points: Series) -> Series:
    """Keeps every peak and trough that the chart is wide enough to show, and the gaps."""
    if len(points) <= MOST_POINTS:
        return points
    size, kept = math.ceil(3 * len(points) / MOST_POINTS), {points[-1]}
    for start in range(0, len(points), size):
        part = points[start : start + size]
        if measured := [(value, time) for time, value in part if value is not None]:
            kept |= {min(measured)[::-1], max(measured)[::-1]}
        kept.update([point for point in part if point[1] is None][:1])
    return sorted(kept, key=lambda point: point[0])
