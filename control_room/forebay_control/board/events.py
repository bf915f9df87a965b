"""What has changed at a station, for its log. No I/O."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from forebay_control.board.station import Station
from forebay_control.board.words import plain
from forebay_device.messages.alarm import Alarm
from forebay_device.messages.base import Message
from forebay_device.messages.status import Status

_ALARM_WORDS = {"active": "reached", "expected": "forecast", "clear": "clear", "unknown": "unknown"}
_MOST_AT_ONCE = 64


class Event(NamedTuple):
    time: float
    kind: Literal["alarm", "connection", "model", "sensor"]
    text: str


def changes(station: Station, message: Message, now: float) -> list[Event]:
    """To be called before the station takes the message."""
    found: list[Event] = []
    if isinstance(message, Alarm):
        found += _of_alarm(station.alarm, message)
    elif isinstance(message, Status):
        found += _of_status(station.status, message, now)
    return [event._replace(text=plain(event.text, 300)) for event in found[:_MOST_AT_ONCE]]


def _of_alarm(before: Alarm | None, alarm: Alarm) -> Iterator[Event]:
    states = {each.name: each.state for each in before.thresholds} if before else {}
    for each in alarm.thresholds:
        if each.state != states.get(each.name, "clear"):
            yield Event(each.since.timestamp(), "alarm", f"{each.name}: {_ALARM_WORDS[each.state]}")


def _of_status(before: Status | None, status: Status, now: float) -> Iterator[Event]:
    time = status.time.timestamp() if status.time else now
    if before is None or before.online != status.online:
        yield Event(time, "connection", "Online" if status.online else "Offline")
    for channel, sensor in status.sensors.items():
        was = before.sensors.get(channel) if before else None
        if sensor.state not in ("waiting", was.state if was and was.state != "waiting" else "ok"):
            why = f": {sensor.detail}" if sensor.detail else ""
            yield Event(time, "sensor", f"{channel} is {sensor.state}{why}")
    if (model := status.model) and not (before and before.model == model):
        version = f", version {model.version}" if model.version else ""
        yield Event(time, "model", f"In use: {model.name}{version}")
