"""What goes into `status`, and how often it is sent."""

from functools import cache
from importlib.metadata import version

from forebay_bridge.settings.sensors import Mqtt
from forebay_device.core.clock import ClockTrust
from forebay_device.messages.status import Status, Storage
from forebay_device.station.settings import Settings

_LONGEST_SILENCE_S = 300.0
_METERED_STATUS_EVERY_S = 12 * 3600.0  # `alarm` keeps its pace, so silence is noticed as soon

_version = cache(version)


def identity(settings: Settings, instance: str) -> Status:
    """The station, offline: its last will, and the start of every other status."""
    site = settings.station
    return Status(
        station=site.id,
        online=False,
        name=site.name,
        timezone=site.timezone,
        simulated=site.simulated,
        step_s=site.step,
        sample_every_s=site.period,
        units=settings.units,
        upstream={
            s.channel: s.station for s in settings.sensor if isinstance(s, Mqtt) and s.station
        },
        display_unit=site.display_unit,
        group=site.group,
        latitude=site.latitude,
        longitude=site.longitude,
        instance=instance,
        software=_version("forebay"),
    )


def heartbeat(kind: str, settings: Settings) -> float:
    """The longest time between two messages of this kind, "status" or "alarm"."""
    site = settings.station
    if site.metered and kind == "status":
        return max(site.period, _METERED_STATUS_EVERY_S)
    return max(site.period, min(site.step, _LONGEST_SILENCE_S))


def expiry(kind: str, settings: Settings, now: float) -> float:
    """One heartbeat may be lost, and the next be late."""
    return now + 2.5 * heartbeat(kind, settings) + 10


def machine_problems(clock: ClockTrust, disk: Storage) -> list[str]:
    found = ["the clock is wrong: there is no forecast until it is set"] if clock == "wrong" else []
    return found + (["the disk is nearly full"] if disk.state == "low" else [])


def gist(status: Status) -> tuple[object, ...]:
    """What, when it changes, is worth a message before the next heartbeat."""
    sensors = [sensor.state for sensor in status.sensors.values()]
    # What follows a problem's heading may change with every sample.
    troubles = [problem.partition(":")[0] for problem in status.problems], bool(status.backlog)
    held = status.model, status.plan, status.weather, status.settings
    return sensors, troubles, held, status.clock, status.update
