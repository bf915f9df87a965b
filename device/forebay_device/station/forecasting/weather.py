"""The runs of others' forecasts that the station holds: weather, and upstream stations' levels."""

import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import cast

import numpy as np
import structlog

from forebay_bridge.samples import SensorError
from forebay_bridge.scaling import to_value
from forebay_bridge.settings.sensors import Mqtt
from forebay_device.core.errors import ForebayError
from forebay_device.messages.base import utc
from forebay_device.messages.forecast import Forecast
from forebay_device.messages.kinds import decode
from forebay_device.messages.status import MAX_WEATHER_SOURCES, WeatherStatus
from forebay_device.messages.topics import PREFIX, topic
from forebay_device.messages.weather import Weather
from forebay_device.mqtt.link import Incoming
from forebay_device.series.channels import LEVEL
from forebay_device.series.weather import Run, Runs
from forebay_device.station.settings import Settings
from forebay_device.station.storage.journal import Noted
from forebay_device.station.storage.store import Store

_CLOCKS_DIFFER_S = 300.0
# A source that was withdrawn while the station was away must not stay a problem for ever.
_FORGOTTEN_AFTER_S = 30 * 86_400
_TOPICS_KEY = "weather topics"

log = structlog.get_logger()


@dataclass(frozen=True)
class _Source:
    """What has come on one topic."""

    payload: bytes
    runs: tuple[Run, ...]
    fault: str | None = None  # why its publisher could fetch no newer run
    earlier: tuple[Run, ...] = ()  # these serve until `runs` are in force


class HeldWeather:
    """The newest run on each topic, kept across restarts."""

    def __init__(self, settings: Settings, store: Store) -> None:
        self._store, self._own = store, topic(settings.station.id, "weather")
        self._upstream: dict[str, list[Mqtt]] = {}
        for sensor in settings.sensor:
            if isinstance(sensor, Mqtt) and sensor.station and sensor.field in (None, LEVEL):
                self._upstream.setdefault(f"{PREFIX}/{sensor.station}/forecast", []).append(sensor)
        self._sources: dict[str, _Source] = {}
        self._refused: dict[str, str] = {}
        self._indexed = lru_cache(maxsize=1)(Runs)  # they are asked for at every sample
        with suppress(ValueError):
            for name in json.loads(store.get(_TOPICS_KEY) or b"[]"):
                with suppress(ForebayError):
                    self._sources[name] = self._read(name, store.get(name) or b"")

    def topics(self, known_ahead: Collection[str]) -> set[str]:
        """An upstream station's forecasts are fetched only for a model that can use them."""
        usable = (
            n for n, own in self._upstream.items() if any(s.channel in known_ahead for s in own)
        )
        return {self._own, f"{self._own}/+", *usable}

    def listen_to(self, topics: Collection[str]) -> None:
        """Forgets the upstream stations that are not among `topics`."""
        for name in self._upstream.keys() - set(topics):
            self._hold(name, None)

    def runs(self) -> Runs:
        held = (run for each in self._sources.values() for run in (*each.earlier, *each.runs))
        return self._indexed(tuple(held))

    def receive(self, message: Incoming, now: float | None) -> bool:
        """True if there is a newer run, or one was withdrawn. `now` is None on a wrong clock."""
        name, held = message.topic, self._sources.get(message.topic)
        self._refused.pop(name, None)
        if not message.payload.strip():
            return self._hold(name, None)
        try:
            source = self._read(name, message.payload)
            issued = source.runs[0].issued
            if now is not None and issued > now + _CLOCKS_DIFFER_S:
                raise ForebayError(f"it is dated {utc(issued).isoformat()}, which is yet to come")
            if held is None and len(self._sources) >= MAX_WEATHER_SOURCES:
                raise ForebayError(f"a station takes at most {MAX_WEATHER_SOURCES} sources")
        except ForebayError as error:
            if len(self._refused) < MAX_WEATHER_SOURCES:
                self._refused[name] = str(error)[:300]
            log.warning("refused a run", topic=name[:120], why=str(error))
            return False
        if held and (held.payload == source.payload or issued < held.runs[0].issued):
            return False
        if held and not _says_something(source, now):
            # The run in force stays, and only the publisher's word on its failure is taken.
            self._sources = self._sources | {name: replace(held, fault=source.fault)}
            return False
        if not len(source.runs[0].times):  # an upstream station that has no forecast
            return False
        if name not in self._upstream:
            self._store.note(Noted(issued if now is None else now, "weather", message.payload))
        early = held and now is not None and issued > now
        self._hold(name, replace(source, earlier=held.runs) if held and early else source)
        # Two stations that are upstream of each other would otherwise answer each other for ever.
        return not (held and name in self._upstream and issued == held.runs[0].issued)

    def review(self, now: float) -> None:
        for name, source in list(self._sources.items()):
            if now > source.runs[0].expires + _FORGOTTEN_AFTER_S:
                self._hold(name, None)

    def status(self, now: float) -> list[WeatherStatus]:
        return [
            WeatherStatus(
                source=source.runs[0].source,
                state="ok" if now < source.runs[0].expires else "late",
                issued=utc(source.runs[0].issued),
                expires=utc(source.runs[0].expires),
                channels=[channel for run in source.runs for channel in run.values],
            )
            for source in self._sources.values()
        ]

    def late(self, now: float) -> dict[str, str]:
        """By channel, why there is no run of it in force, though there was one."""
        runs = self.runs()
        return {
            channel: f"the forecast of {channel} from {run.source} is late"
            for source in self._sources.values()
            for run in source.runs
            for channel in run.values
            if now >= run.expires and not runs.in_force(channel, now)
        }

    def problems(self, now: float, known_ahead: Collection[str]) -> list[str]:
        found = [f"a run on {name[:120]} was refused: {why}" for name, why in self._refused.items()]
        for name, source in self._sources.items():
            run = source.runs[0]
            feed = "the upstream forecast" if name in self._upstream else "the weather feed"
            if run.values.keys().isdisjoint(known_ahead):
                unused = f"the model takes no forecast of {', '.join(run.values)}"[:200]
                found.append(f"{feed} from {run.source} is not used: {unused}")
            if source.fault:
                found.append(f"{feed} from {run.source} has failed: {source.fault}")
            if now >= run.expires:
                when = f"{utc(run.expires):%Y-%m-%d %H:%M} UTC"
                found.append(f"{feed} from {run.source} is late: its last run expired at {when}")
        return found

    def _read(self, name: str, payload: bytes) -> _Source:
        message = decode(name, payload)[2]
        if isinstance(message, Weather):
            return _Source(payload, (Run.of(message),), message.fault)
        if name not in self._upstream:
            raise ForebayError("no sensor reads that station")
        forecast = cast(Forecast, message)
        return _Source(payload, tuple(_as_read(forecast, each) for each in self._upstream[name]))

    def _hold(self, name: str, source: _Source | None) -> bool:
        if source is None and name not in self._sources:
            return False
        self._sources = {n: s for n, s in (self._sources | {name: source}).items() if s}
        self._store.put(name, source.payload if source else b"")
        self._store.put(_TOPICS_KEY, json.dumps(list(self._sources)).encode())
        return True


def _says_something(source: _Source, now: float | None) -> bool:
    run = source.runs[0]
    has_values = any((~np.isnan(values)).any() for values in run.values.values())
    return has_values and (now is None or now < run.expires)


def _as_read(forecast: Forecast, sensor: Mqtt) -> Run:
    """With the scale and offset that the same station's readings are given."""
    run = Run.upstream(forecast, sensor.channel)
    pairs = zip(run.values[sensor.channel][0].tolist(), run.times.tolist(), strict=True)
    try:
        values = [to_value(sensor, level, time) for level, time in pairs]
    except SensorError as error:
        raise ForebayError(str(error)) from None
    return replace(run, values={sensor.channel: np.array([values])})
