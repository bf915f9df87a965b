"""One row for each station, worst first: what the page, the terminal and the metrics all show."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from typing import Literal, get_args
from zoneinfo import ZoneInfo

from forebay_control.board.condition import Condition, condition
from forebay_control.board.station import RECENT_CELLS, Station
from forebay_control.board.warning import Outlook, outlook
from forebay_control.board.words import duration, plain
from forebay_device.messages.base import utc
from forebay_device.messages.forecast import Forecast, Skill
from forebay_device.messages.update import UpdateStatus

Trend = Literal["rising", "falling", "steady"]

_TREND_OVER_S, _SHORTEST_TREND_S, _STEADY_M = 3600, 600, 0.01
_SKETCHED_LEADS = 12
_CONDITIONS = get_args(Condition)


@dataclass(frozen=True, slots=True)
class ForecastSummary:
    issued: datetime
    expires: datetime
    expired: bool
    model: str
    version: int
    quality: str
    peak_m: float | None  # of the median; None once expired
    skill: Skill | None


@dataclass(frozen=True, slots=True)
class Sketch:
    """For a thumbnail, in metres."""

    past: list[float | None]  # one a cell, ending now
    ahead: list[tuple[float, float, float]]  # q05, q50 and q95
    limits: list[float]


@dataclass(frozen=True, slots=True)
class Words:
    level: str
    trend: str
    age: str
    model: str
    skill: str


@dataclass(frozen=True, slots=True)
class Row:
    station: str
    name: str
    timezone: str
    utc_offset_s: float
    simulated: bool
    online: bool | None
    condition: Condition
    reasons: list[str]
    alarm: Outlook
    level_m: float | None  # the last known, however old
    level_time: datetime | None
    age_s: float | None
    level_is_current: bool
    trend: Trend | None
    trend_m_per_h: float | None
    forecast: ForecastSummary | None
    backlog: int | None
    words: Words
    sketch: Sketch


def worst_first(row: Row) -> tuple[object, ...]:
    alarm = row.alarm
    warning = {"active": 0, "expected": 2}.get(alarm.last_known or alarm.state, 4)
    wait = math.inf if alarm.in_s is None else alarm.in_s
    trouble = _CONDITIONS.index(row.condition)
    chance = round(alarm.chance or 0, 1)  # so that quiet stations keep their places
    return warning + bool(alarm.last_known), wait, trouble, -chance, row.name, row.station


def row(station: Station, now: float, live: bool) -> Row:
    status = station.status
    state, reasons = condition(station, now, live)
    time, level = station.levels[-1] if station.levels else (None, None)
    age = None if time is None else round(max(now - time, 0), 1)
    current = age is not None and age <= station.stale_after_s and state != "offline"
    trend, rate = _trend(station) if current else (None, None)
    forecast = _summary(station.forecast, now) if station.forecast else None
    zone = _zone(status.timezone[:64] if status else "UTC")
    offset = zone.utcoffset(datetime.fromtimestamp(now, zone))
    return Row(
        station=station.id,
        name=plain((status and status.name) or station.id, 120),
        timezone=str(zone),
        utc_offset_s=offset.total_seconds() if offset else 0,
        simulated=bool(status and status.simulated),
        online=status.online if status else None,
        condition=state,
        reasons=reasons,
        alarm=outlook(station, now, live),
        level_m=level,
        level_time=None if time is None else utc(time),
        age_s=age,
        level_is_current=current,
        trend=trend,
        trend_m_per_h=rate,
        forecast=forecast,
        backlog=status.backlog if status else None,
        words=Words(
            level="no level" if level is None else f"{level:z.2f} m",
            trend=_trend_words(trend, rate, station.step_s),
            age="" if age is None else f"{duration(age)} ago" if age >= 1 else "just now",
            model=_model_words(forecast) + _update_words(status.update if status else None),
            skill=_skill_words(forecast),
        ),
        sketch=_sketch(station, now),
    )


@lru_cache(1024)
def _zone(name: str) -> tzinfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return UTC


def _trend(station: Station) -> tuple[Trend | None, float | None]:
    """Over the last hour, or the last step if that is longer."""
    span, (time, level) = max(station.step_s, _TREND_OVER_S), station.levels[-1]
    then, before = min(station.levels[:-1] or station.levels, key=lambda e: abs(time - span - e[0]))
    if not max(_SHORTEST_TREND_S, span / 2 * (span > _TREND_OVER_S)) <= time - then <= 3 * span:
        return None, None
    rate = (level - before) / (time - then)
    trend: Trend = "steady" if abs(rate) * span < _STEADY_M else "rising" if rate > 0 else "falling"
    return trend, round(rate * 3600, 5)


def _trend_words(trend: Trend | None, m_per_h: float | None, step_s: float) -> str:
    if m_per_h is None or trend == "steady":
        return "→ steady" if trend else ""
    hours, unit = (24, "day") if step_s >= 6 * 3600 else (1, "h")
    return f"{'↑' if m_per_h > 0 else '↓'} {abs(m_per_h) * hours * 100:.0f} cm/{unit}"


def _summary(forecast: Forecast, now: float) -> ForecastSummary:
    expired = now >= forecast.expires.timestamp()
    return ForecastSummary(
        issued=forecast.issued,
        expires=forecast.expires,
        expired=expired,
        model=plain(forecast.model.name, 40),
        version=forecast.model.version,
        quality=forecast.quality.state,
        peak_m=None if expired else max([point.q50 for point in forecast.points], default=None),
        skill=forecast.skill,
    )


def _model_words(forecast: ForecastSummary | None) -> str:
    if forecast is None or forecast.peak_m is None:
        return "Forecast expired" if forecast and forecast.expired else "No forecast"
    if forecast.model == "persistence":
        return "Persistence only"
    return f"Model {forecast.model}"


def _update_words(update: UpdateStatus | None) -> str:
    if update and update.receiving:
        return ", update on its way"
    return ", on probation" if update and update.probation else ""


def _skill_words(forecast: ForecastSummary | None) -> str:
    if forecast is None or forecast.peak_m is None:
        return ""
    if forecast.model == "persistence":
        return "the last level, held"
    if (skill := forecast.skill) is None:
        return "not yet verified"
    return f"skill {skill.skill:+z.0%}, {skill.cover90:.0%} in range"


def _sketch(station: Station, now: float) -> Sketch:
    past: list[float | None] = [None] * RECENT_CELLS
    cell_s, forecast, alarm = station.cell_s, station.forecast, station.alarm
    last = math.ceil(now / cell_s)
    if station.levels and now - station.levels[-1][0] <= station.stale_after_s:
        last = math.ceil(station.levels[-1][0] / cell_s)
    for time, level in station.levels:
        if 0 <= (back := last - math.ceil(time / cell_s)) < RECENT_CELLS:
            past[-1 - back] = round(level, 3)
    points = forecast.points if forecast and now < forecast.expires.timestamp() else []
    every = math.ceil(len(points) / _SKETCHED_LEADS) or 1
    thresholds = alarm.thresholds[:8] if alarm else []
    return Sketch(
        past,
        [(point.q05, point.q50, point.q95) for point in points[every - 1 :: every]],
        [threshold.limit for threshold in thresholds if threshold.kind in ("high", "low")],
    )
