"""The `forecast` message, and the `plan` message that a forecast may assume."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from forebay_device.messages.base import Message, UtcTime

MAX_PLAN_POINTS = 10_000
MAX_ALTERNATIVES = 8


class ModelId(Message):
    name: str = Field(description="What made this forecast; `persistence` when there is no model")
    version: int = Field(description="The release's version; 0 for a model that was not released")


class Quality(Message):
    state: Literal["good", "degraded", "unavailable"]
    reasons: list[str] = Field(description="Why the state is not `good`, in plain words")
    level_age_s: float | None = Field(description="Age of the newest level used, when issued")
    completeness: float = Field(description="Share of recent inputs that were there, 0 to 1")
    missing: list[str] = Field(description="Channels with no value in the newest step")
    out_of_range: list[str] = Field(description="Channels outside what training saw")
    suspect_level: bool = Field(description="The newest level was an unconfirmed jump, set aside")
    fallback: bool = Field(description="Persistence stands in for the station's model")


class Point(Message):
    """Quantiles of the level in metres."""

    lead: int
    time: UtcTime
    q05: float
    q25: float
    q50: float
    q75: float
    q95: float


class AssumedPlan(Message):
    name: str
    channels: list[str]
    out_of_range: list[str] = Field(description="Planned channels outside what training saw")


class Alternative(Message):
    plan: AssumedPlan
    points: list[Point]


class Skill(Message):
    """How the station's own recent forecasts turned out, over all leads."""

    verified: int = Field(description="Steps at which a forecast of this model has been verified")
    mae_m: float
    persistence_mae_m: float
    skill: float = Field(description="1 - mae / persistence's mae: above 0 beats persistence")
    cover90: float = Field(description="Share of levels that fell from q05 to q95")


class Forecast(Message):
    station: str
    issued: UtcTime
    expires: UtcTime
    model: ModelId
    quality: Quality
    level: float | None = Field(description="The level that the forecast starts from, in metres")
    points: list[Point] = Field(description="Empty when the quality is `unavailable`")
    plan: AssumedPlan | None = Field(default=None, description="None when no plan was assumed")
    alternatives: list[Alternative] = Field(default=[], description="Under the other plans")
    refused_plans: list[str] = Field(default=[], description="Why each plan given was not used")
    skill: Skill | None = None


class PlanPoint(Message):
    model_config = ConfigDict(extra="forbid")

    time: UtcTime
    values: dict[str, Annotated[float, Field(strict=True)]] = Field(min_length=1, max_length=64)


class Scenario(Message):
    """Future values of known-ahead channels. A control's setting holds until its next one."""

    model_config = ConfigDict(extra="forbid")

    name: str = Field(default="plan", min_length=1, max_length=80)
    points: list[PlanPoint] = Field(min_length=1, max_length=MAX_PLAN_POINTS)


class Plan(Scenario):
    """What the operators intend, and others to compare it with."""

    expires: UtcTime | None = Field(default=None, description="Default: at its last point")
    alternatives: list[Scenario] = Field(default=[], max_length=MAX_ALTERNATIVES)
