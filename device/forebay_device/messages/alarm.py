"""The `alarm` message."""

from typing import Literal

from pydantic import Field

from forebay_device.messages.base import Message, UtcTime
from forebay_device.messages.topics import StationId

Verdict = Literal["active", "clear", "unknown"]
ThresholdKind = Literal["high", "low", "rise", "fall"]


class ThresholdState(Message):
    name: str
    kind: ThresholdKind
    limit: float = Field(description="A level in metres; for `rise` and `fall`, metres in `per_s`")
    per_s: float | None = None
    state: Literal["active", "expected", "unknown", "clear"] = Field(
        description="`active`: crossed now. `expected`: forecast to cross. `clear`: neither"
    )
    since: UtcTime = Field(description="When `state` last changed")
    observed: Verdict
    forecast: Verdict
    was_active: bool = Field(default=False, description="The last known `observed` was `active`")
    value: float | None = Field(default=None, description="What is compared with `limit` now")
    chance: float | None = Field(
        default=None, description="The highest chance, over the leads, of being past the limit"
    )
    earliest: UtcTime | None = Field(default=None, description="First lead with a 5% chance")
    likeliest: UtcTime | None = Field(default=None, description="The likeliest time of crossing")


class Alarm(Message):
    """The state of every threshold. After `expires`, every one of them is unknown."""

    station: StationId
    time: UtcTime
    expires: UtcTime
    thresholds: list[ThresholdState]
