"""Whether a station's word can be trusted now. No I/O."""

from typing import Literal

from forebay_control.board.station import CLOCKS_DIFFER_S, LEVEL, Station
from forebay_control.board.words import duration, plain, sentence

# Worst first. `unknown`: all was well when the broker was last heard.
Condition = Literal["offline", "stale", "expired", "degraded", "unknown", "normal"]

FLAGS = {3: "suspect", 4: "failed", 9: "missing"}
_MOST_REASONS = 8


def overdue_s(station: Station, now: float) -> float | None:
    """How long it has been silent, if that is longer than it said it would be."""
    status = station.status
    if status and status.online and status.expires and now > status.expires.timestamp():
        return now - (status.time or status.expires).timestamp()
    return None


def condition(station: Station, now: float, live: bool) -> tuple[Condition, list[str]]:
    """The worst that holds, and the reasons for all that do."""
    found: list[tuple[Condition, str]] = []
    if station.status and not station.status.online:
        stopped = "was stopped" if station.status.time else "has lost its connection"
        found.append(("offline", f"The station {stopped}"))
    if silence := overdue_s(station, now):
        found.append(("stale", f"Silent for {duration(silence)}"))
    if station.levels and (age := now - station.levels[-1][0]) > station.stale_after_s:
        found.append(("stale", f"No level for {duration(age)}"))
    if station.forecast and (late := now - station.forecast.expires.timestamp()) >= 0:
        found.append(("expired", f"The forecast expired {duration(late)} ago"))
    found += [("degraded", fault) for fault in _faults(station, now)[:_MOST_REASONS]]
    if found:
        return found[0][0], list(dict.fromkeys(reason for _, reason in found))
    if (alarm := station.alarm) and now >= alarm.expires.timestamp():
        return "degraded", ["Its alarms have not been renewed"]
    if unknown := [t.name for t in alarm.thresholds if t.state == "unknown"] if alarm else None:
        return "degraded", [plain(f"It cannot judge {', '.join(unknown)}")]
    return "normal" if live else "unknown", []


def _faults(station: Station, now: float) -> list[str]:
    status, forecast, reading = station.status, station.forecast, station.reading
    faults = [plain(problem) for problem in status.problems[:_MOST_REASONS]] if status else []
    if not station.levels:
        faults.append("No level yet")
    elif (ahead := station.levels[-1][0] - now) > CLOCKS_DIFFER_S:
        faults.append(f"Its clock is {duration(ahead)} ahead of the control room's")
    for channel, flag in reading.flags.items() if reading else ():
        # A station that reports its sensors has named the failed ones itself.
        named = status and status.sensors and flag != 3
        if flag in FLAGS and not named and (flag != 3 or channel == LEVEL):
            faults.append(plain(f"{channel} is {FLAGS[flag]}"))
    if forecast is None:
        faults.append("No forecast yet")
    elif now < forecast.expires.timestamp():
        quality = forecast.quality
        if quality.state != "good":
            reasons = quality.reasons[:_MOST_REASONS] or [f"the forecast is {quality.state}"]
            faults += map(sentence, reasons)
        elif not forecast.points:
            faults.append("The forecast is empty")
    return faults
