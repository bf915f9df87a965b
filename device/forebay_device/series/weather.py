"""Someone else's forecasts, run by run. A run is used only from its issue time until it expires."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from forebay_device.core.arrays import Floats, Ints
from forebay_device.messages.forecast import Forecast
from forebay_device.messages.weather import Weather
from forebay_device.series.channels import meaning
from forebay_device.series.checks import refuse_impossible
from forebay_device.series.resampling import to_steps

_ROUNDING_MM = 0.1  # rain worked out from running totals can come out this far below zero


@dataclass(frozen=True, eq=False)
class Run:
    """One forecast as it was issued. Times are seconds since 1970, on the clock of the readings."""

    source: str
    issued: float
    expires: float
    times: Floats  # rising
    # By channel, (member, time); NaN where unknown. Rain is the amount since the time before, or
    # since `issued`.
    values: Mapping[str, Floats]

    @classmethod
    def of(cls, message: Weather) -> "Run":
        """Refuses a run that holds an impossible value."""
        values = {
            channel: without_rounding(
                channel, np.array([m[channel] for m in message.members], float)
            )
            for channel in message.members[0]
        }
        for channel, members in values.items():
            refuse_impossible(channel, members)
        times = np.array([time.timestamp() for time in message.times])
        issued, expires = message.issued.timestamp(), message.expires.timestamp()
        return cls(message.source, issued, expires, times, values)

    @classmethod
    def upstream(cls, forecast: Forecast, channel: str) -> "Run":
        """Another station's forecast of its level, as a run of the `channel` that it is here."""
        times = np.array([point.time.timestamp() for point in forecast.points])
        medians = np.array([[point.q50 for point in forecast.points]])
        issued, expires = forecast.issued.timestamp(), forecast.expires.timestamp()
        return cls(forecast.station, issued, expires, times, {channel: medians})

    def mean(self, channel: str) -> tuple[Floats, Floats]:
        """The times, and the members' mean at each."""
        return self.times, self.values[channel].mean(0)

    def to_steps(self, channel: str, edges: Ints) -> Floats:
        """(member, step between the edges)."""
        members = self.values[channel]
        return np.array([to_steps(channel, self.times, m, edges, self.issued) for m in members])


def without_rounding(channel: str, values: Floats) -> Floats:
    """Rain that is only just below zero is none."""
    is_rounding = meaning(channel).summed & (values < 0) & (values >= -_ROUNDING_MM)
    return np.where(is_rounding, 0, values)


@dataclass(frozen=True)
class Ahead:
    """What the weather said of the leads, at each of several issue times."""

    values: Floats  # (issue, member, channel, lead); NaN where no run says anything
    members: Ints  # (issue,) how many of the members count, at least 1

    @classmethod
    def repeated(cls, members: Floats, count: int) -> "Ahead":
        """The same members (member, channel, lead), `count` times."""
        return cls(np.broadcast_to(members, (count, *members.shape)), np.full(count, len(members)))

    def one_member(self, random: np.random.Generator) -> Floats:
        """(issue, channel, lead), from a member drawn for each issue time."""
        return self.values[np.arange(len(self.members)), random.integers(self.members)]


class Runs:
    """An archive of runs, or the few that a station holds."""

    def __init__(self, runs: Iterable[Run] = ()) -> None:
        self.runs = tuple(sorted(runs, key=lambda run: run.issued))
        self._by_channel: dict[str, list[Run]] = {}
        for run in self.runs:
            for channel in run.values if len(run.times) else ():
                self._by_channel.setdefault(channel, []).append(run)
        self._lives: dict[str, tuple[Floats, Floats, Floats]] = {}
        for channel, own in self._by_channel.items():
            issued, expires = np.array([(run.issued, run.expires) for run in own]).T.copy()
            self._lives[channel] = issued, expires, np.maximum.accumulate(expires)

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(self._by_channel)

    def in_force(self, channel: str, now: float) -> Run | None:
        """The newest run of this channel that had been issued, and had not expired."""
        if channel not in self._by_channel:
            return None
        index = int(self._in_force(channel, np.array([now]))[0])
        return self._by_channel[channel][index] if index >= 0 else None

    def ahead(
        self, issues: Ints, channels: Sequence[str], step: int, horizon: int, delay_s: float = 0
    ) -> Ahead:
        """For issue times on one grid, whose forecasts are made `delay_s` after them."""
        found = []
        members = np.ones(len(issues), np.int64)
        for row, channel in enumerate(channels):
            if channel not in self._by_channel:
                continue
            chosen = self._in_force(channel, issues.astype(float) + delay_s)
            for index in set(chosen.tolist()) - {-1}:
                (served,) = (chosen == index).nonzero()
                first = issues[served].min()
                steps = (issues[served] - first) // step
                edges = first + step * np.arange(steps.max() + horizon + 1)
                values = self._by_channel[channel][index].to_steps(channel, edges)
                found.append((row, served, values[:, steps[:, None] + np.arange(horizon)]))
                members[served] = np.maximum(members[served], len(values))
        ahead = np.full((len(issues), members.max(initial=1), len(channels), horizon), np.nan)
        for row, served, values in found:
            # A run with fewer members than another channel's is repeated.
            ahead[served, :, row] = values[np.arange(ahead.shape[1]) % len(values)].swapaxes(0, 1)
        return Ahead(ahead, members)

    def _in_force(self, channel: str, times: Floats) -> Ints:
        """For each time, the run's index, or -1."""
        issued, expires, latest = self._lives[channel]
        index = issued.searchsorted(times, side="right") - 1
        # An older run may outlast a newer one, as where two sources give the same channel.
        index[latest[index] <= times] = -1
        while (lapsed := (index >= 0) & (expires[index] <= times)).any():
            index[lapsed] -= 1
        return index
