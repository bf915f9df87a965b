"""The threshold that matters most at a station, and how soon. No I/O."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from forebay_control.board.condition import overdue_s
from forebay_control.board.station import Station
from forebay_control.board.words import duration, plain
from forebay_device.messages.alarm import ThresholdState

AlarmState = Literal["active", "expected", "unknown", "clear", "none"]
_WORTH_A_MENTION = 0.05


@dataclass(frozen=True, slots=True)
class Outlook:
    state: AlarmState  # `none`: the station has no thresholds
    headline: str
    detail: str = ""
    last_known: AlarmState | None = None  # when `unknown` took the place of a warning
    threshold: str | None = None
    chance: float | None = None
    likeliest: datetime | None = None
    in_s: float | None = None  # the time to the next threshold that is expected


def describe(threshold: ThresholdState) -> str:
    if threshold.kind in ("high", "low"):
        return f"{'above' if threshold.kind == 'high' else 'below'} {threshold.limit:.2f} m"
    return f"a {threshold.kind} of {threshold.limit:.2f} m in {duration(threshold.per_s or 3600)}"


def outlook(station: Station, now: float, live: bool) -> Outlook:
    """Silence is never `clear`."""
    if not (alarm := station.alarm):
        return Outlook("unknown", "Alarms unknown", "none reported")
    if not alarm.thresholds:
        return Outlook("none", "No thresholds")
    worst = min(alarm.thresholds, key=_urgency)
    name, status = plain(worst.name, 80), station.status
    heard = live and not (status and not status.online) and not overdue_s(station, now)
    lapsed = station.forecast and now >= station.forecast.expires.timestamp()
    unsure = worst.state == "unknown" or (lapsed and worst.state != "active")
    if not heard or unsure or now >= alarm.expires.timestamp():
        if worst.state == "active" or worst.was_active:
            return Outlook("unknown", f"{name}?", "reached when last known", "active", name)
        if worst.state == "expected":
            return Outlook("unknown", f"{name}?", "forecast when last known", "expected", name)
        return Outlook("unknown", "Alarms unknown")
    if worst.state == "expected":
        return _expected(worst, now)
    if worst.state == "active":
        detail = f"{describe(worst)}, for {duration(now - worst.since.timestamp())}"
        reached = Outlook("active", f"{name} now", detail, threshold=name)
        if lapsed or not (coming := [t for t in alarm.thresholds if t.state == "expected"]):
            return reached
        then = _expected(min(coming, key=_urgency), now)
        return replace(reached, detail=f"{detail}; {then.headline}", in_s=then.in_s)
    if (chance := worst.chance or 0.0) < _WORTH_A_MENTION:
        return Outlook("clear", "Clear", chance=worst.chance)
    detail = f"{_odds(chance)} of {name}"
    return Outlook("clear", "Clear", detail, None, name, chance, worst.likeliest)


def _expected(threshold: ThresholdState, now: float) -> Outlook:
    name, chance, likeliest = plain(threshold.name, 80), threshold.chance, threshold.likeliest
    wait = max(likeliest.timestamp() - now, 0) if likeliest else None
    when = "forecast" if wait is None else f"in {duration(wait)}" if wait else "is due"
    detail = describe(threshold) + (f", {_odds(chance)}" if chance else "")
    if wait and threshold.earliest and likeliest and threshold.earliest < likeliest:
        detail += f"; earliest in {duration(threshold.earliest.timestamp() - now)}"
    return Outlook("expected", f"{name} {when}", detail, None, name, chance, likeliest, wait)


def _odds(chance: float) -> str:
    """No forecast is certain."""
    return f"{min(chance, 0.99):.0%} chance"


def _urgency(threshold: ThresholdState) -> tuple[float, float]:
    if threshold.state == "active":  # of several marks that the water has passed, the furthest
        return 0, -threshold.limit if threshold.kind == "high" else threshold.limit
    if threshold.state == "expected":
        return 2, threshold.likeliest.timestamp() if threshold.likeliest else float("inf")
    if threshold.state == "unknown":
        return 1 if threshold.was_active else 3, 0
    return 4, -(threshold.chance or 0)
