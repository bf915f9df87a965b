"""What a channel's name means."""

from dataclasses import dataclass
from functools import lru_cache

LEVEL = "level"


@dataclass(frozen=True)
class Meaning:
    """The unit, nature and possible range of one kind of channel."""

    unit: str | None = None
    summed: bool = False  # an amount in the step, not a state at its end
    lowers_level: bool = False  # a control: more of it never raises the level
    stage: bool = False  # a water surface, which cannot leap
    lowest: float = -float("inf")
    highest: float = float("inf")


# From below the Dead Sea's shore to above the highest lake, and short of a full register's 6,553.5.
_STAGE = Meaning("m", stage=True, lowest=-500, highest=6_400)

MEANINGS = {
    LEVEL: _STAGE,
    "tailwater": _STAGE,
    "inflow": Meaning("m3/s"),
    "outflow": Meaning("m3/s", lowers_level=True),
    "pump": Meaning("m3/s", lowers_level=True),
    "gate": Meaning("m", lowers_level=True, lowest=-0.5, highest=100),
    "rain": Meaning("mm", summed=True, lowest=0, highest=2_000),
}


@lru_cache(maxsize=1_024)
def kind(channel: str) -> str:
    """The name without its suffix: "gate_2" is a "gate"."""
    return channel.partition("_")[0]


@lru_cache(maxsize=1_024)
def meaning(channel: str) -> Meaning:
    return MEANINGS.get(kind(channel), Meaning())
