"""What all messages share."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict


def _in_utc(time: datetime) -> datetime:
    if not 1800 <= time.year <= 2200:
        raise ValueError("the year must be from 1800 to 2200")
    return time.astimezone(UTC)


UtcTime = Annotated[AwareDatetime, AfterValidator(_in_utc)]


class Message(BaseModel):
    """Never holds NaN. Unknown fields are ignored, so an old subscriber reads a new station."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


def utc(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
