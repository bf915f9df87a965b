"""All that a job's process is given, and all that it gives back. No key is among it."""

from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from forebay_device.core.errors import ForebayError
from forebay_device.series.grid import Grid
from forebay_device.series.weather import Run


@dataclass(frozen=True)
class Upstream:
    """The record of a station whose level is one of this station's channels."""

    station: str
    grid: Grid
    horizon: int


@dataclass(frozen=True)
class Task:
    """One station's record, the model to beat, and how to train."""

    station: str
    grid: Grid
    timezone: str
    current: bytes  # the bundle to beat
    settings: dict[str, Any]  # for `TrainSettings.of`
    drifted: bool = False
    report: bool = True
    weather: tuple[Run, ...] = ()  # as they were issued, upstream stations' forecasts among them
    upstream: dict[str, Upstream] = field(default_factory=dict)  # by channel
    display_unit: str = "m"
    chooses_known_ahead: bool = True  # false if the operator has named those channels
    current_is_foreign: bool = False  # the station sent it, and nobody has vouched for it


class Score(BaseModel):
    """One model's errors on the held-back data."""

    model_config = ConfigDict(allow_inf_nan=False)

    mae_m: float
    pinball_m: float
    high_water_mae_m: float


class Comparison(BaseModel):
    """The new model against the current one. Kept as comparison.json."""

    wins: bool
    why: str
    forecasts: int
    new: Score
    current: Score
    persistence_mae_m: float
    trained_from: str = ""
    tested_from: str = ""
    tested_until: str = ""
    device: str = ""


class Outcome(BaseModel):
    """What a job has made."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    comparison: Comparison
    bundle: bytes
    report: bytes | None


class Failure(BaseModel):
    """Why a job has made nothing."""

    failure: str = Field(max_length=1_000)


Answer = Outcome | Failure
ANSWERS = TypeAdapter(list[Answer])


def fewest_tested(horizon: int) -> int:
    """How many steps it takes to compare two models."""
    return max(48, 3 * horizon)


def describe(error: Exception) -> str:
    text = str(error) if isinstance(error, ForebayError) else f"{type(error).__name__}: {error}"
    return text[:1_000]
