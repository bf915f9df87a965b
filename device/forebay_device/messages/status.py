"""The `status` message, which is also the station's last will."""

from typing import Literal

from pydantic import Field

from forebay_device.messages.base import Message, UtcTime
from forebay_device.messages.forecast import ModelId, Skill
from forebay_device.messages.topics import StationId
from forebay_device.messages.update import UpdateStatus

ClockTrust = Literal["synced", "plausible", "wrong"]


class SensorHealth(Message):
    state: Literal["ok", "suspect", "failed", "silent", "waiting"] = Field(
        description="`failed`: it answers with no usable value. `waiting`: not read yet"
    )
    detail: str | None = Field(default=None, description="Why the state is not `ok`")
    value: float | None = Field(default=None, description="The last usable value")
    last_good: UtcTime | None = Field(default=None, description="When that value was read")
    failures: int = Field(default=0, description="Samples in a row with no usable value")


class Storage(Message):
    state: Literal["ok", "low", "failing"] = Field(
        description="`failing`: readings wait in memory until the disk takes them"
    )
    free_bytes: int
    database_bytes: int
    first_seq: int | None = Field(description="The oldest reading that can be sent again")
    last_seq: int | None


class PlanStatus(Message):
    name: str | None = Field(default=None, description="The plan that the station holds")
    refused: str | None = Field(default=None, description="Why the last plan sent was refused")


class Status(Message):
    """Who the station is, and its health. A last will has `online` false, and no health."""

    station: StationId
    online: bool
    name: str | None = None
    timezone: str = "UTC"
    simulated: bool = Field(default=False, description="The readings are not from a real site")
    step_s: int | None = Field(default=None, gt=0, description="Time between forecasts")
    sample_every_s: float | None = Field(default=None, gt=0, description="Time between readings")
    units: dict[str, str | None] = Field(default={}, description="Every channel, and its unit")
    software: str | None = Field(default=None, description="Forebay's version")

    time: UtcTime | None = Field(default=None, description="Null in a last will")
    expires: UtcTime | None = Field(default=None, description="By when the next status is overdue")
    started: UtcTime | None = None
    problems: list[str] = Field(default=[], description="All that needs attention, in plain words")
    sensors: dict[str, SensorHealth] = Field(default={}, description="By channel")
    backlog: int | None = Field(default=None, description="Readings the broker has yet to take")
    disk: Storage | None = None
    clock: ClockTrust | None = Field(default=None, description="`plausible`: no time sync")
    model: ModelId | None = None
    skill: Skill | None = None
    plan: PlanStatus | None = None
    update: UpdateStatus | None = None
