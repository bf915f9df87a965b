"""The demo's subscriber. All that it prints has come to it over MQTT."""

import queue
from collections.abc import Iterator
from datetime import datetime
from statistics import fmean

from forebay_device.messages.alarm import Alarm, ThresholdState
from forebay_device.messages.base import Message
from forebay_device.messages.forecast import Forecast, Point
from forebay_device.messages.kinds import decode
from forebay_device.messages.status import Status
from forebay_device.messages.topics import every_station
from forebay_device.mqtt.link import Link
from forebay_trainer.wording import span

_ROW = "{}  {:>8}  {:<29}  {}"


class Narrator:
    """Prints one station's forecasts at one lead, and every station's news."""

    def __init__(self, link: Link, followed: str, lead: int, step_s: int) -> None:
        self._followed, self._lead, self._ahead = followed, lead, span(lead * step_s)
        self._time_format = "%Y-%m-%d %H:%M" + (":%S" if step_s < 60 else "")
        self._heard: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._pending: dict[datetime, tuple[Point, float]] = {}  # with the level it started from
        self._issued: datetime | None = None
        self._news: dict[tuple[str, ...], object] = {}
        self._misses: list[tuple[float, float, bool]] = []
        self.shown = 0
        for kind in ("forecast", "alarm", "status"):
            link.subscribe(
                every_station(kind), lambda m: self._heard.put(decode(m.topic, m.payload)[2])
            )

    def heading(self) -> str:
        ahead, earlier = f"forecast for +{self._ahead} (90%)", f"forecast {self._ahead} earlier"
        time = "time".ljust(len(self._when(datetime(2000, 1, 1))))
        return _ROW.format(time, "level, m", ahead, f"{earlier}, and its miss")

    def lines(self) -> Iterator[str]:
        """For what has arrived since the last call."""
        while not self._heard.empty():
            message = self._heard.get()
            if isinstance(message, Forecast) and message.station == self._followed:
                yield from self._forecast(message)
            elif isinstance(message, Alarm):
                yield from self._alarm(message)
            elif isinstance(message, Status) and message.time:
                yield from self._status(message, message.time)

    def summary(self) -> str:
        if not self._misses:
            return f"{self.shown} forecasts came over MQTT."
        model, persistence, covered = map(fmean, zip(*self._misses, strict=True))
        return (
            f"{self.shown} forecasts came over MQTT, and {len(self._misses)} have fallen due. "
            f"{self._ahead} ahead they missed by {model:.3f} m on average (persistence: "
            f"{persistence:.3f} m), and {covered:.0%} of levels fell in the 90% range."
        )

    def _forecast(self, forecast: Forecast) -> Iterator[str]:
        if forecast.issued == self._issued:
            return
        self._issued, self.shown = forecast.issued, self.shown + 1
        level = forecast.level if forecast.quality.level_age_s == 0 else None
        ahead, outcome = f"none: {forecast.quality.state}", ""
        if forecast.points and forecast.level is not None:
            point = forecast.points[self._lead - 1]
            self._pending[point.time] = point, forecast.level
            ahead = f"{point.q50:.3f} ({point.q05:.3f} to {point.q95:.3f})"
        if (due := self._pending.pop(forecast.issued, None)) and level is not None:
            point, start = due
            covered = point.q05 <= level <= point.q95
            self._misses.append((abs(point.q50 - level), abs(start - level), covered))
            outcome = f"{point.q50:.3f}  {point.q50 - level:+z.3f}{'' if covered else '  outside'}"
        now = "-" if level is None else f"{level:.3f}"
        yield _ROW.format(self._when(forecast.issued), now, ahead, outcome).rstrip()

    def _alarm(self, alarm: Alarm) -> Iterator[str]:
        for threshold in alarm.thresholds:
            state = threshold.state
            if state != "unknown" and self._is_news(state, "clear", alarm.station, threshold.name):
                words = f"{threshold.name} ({threshold.limit:g} m) {_told(threshold, alarm.time)}"
                yield f"{self._when(alarm.time)}  >> {alarm.station}: {words}"

    def _status(self, status: Status, time: datetime) -> Iterator[str]:
        start = f"{self._when(time)}  >> {status.station}:"
        if self._is_news(len(status.problems), 0, status.station, "", "problems"):
            yield f"{start} {'; '.join(status.problems) or 'all is well again'}"
        model = status.model
        if model and self._is_news(model.version, 0, status.station, "", "model"):
            yield f"{start} has a new model from the training host, version {model.version}"

    def _is_news(self, now: object, at_first: object, *key: str) -> bool:
        before, self._news[key] = self._news.get(key, at_first), now
        return now != before

    def _when(self, time: datetime) -> str:
        return time.strftime(self._time_format)


def _told(threshold: ThresholdState, now: datetime) -> str:
    if threshold.state == "expected" and threshold.likeliest:
        wait = span((threshold.likeliest - now).total_seconds())
        return f"is FORECAST in {wait}, with a chance of {min(threshold.chance or 0, 0.99):.0%}"
    return "is REACHED" if threshold.state == "active" else f"is {threshold.state}"
