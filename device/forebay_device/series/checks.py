"""Quality checks with QARTOD flags, the same in training and on the station.

Each reading is judged as it arrives, from itself and the `HISTORY` usable readings before it, so a
verdict never changes with what comes later. A jump is therefore only suspect: a second sample, or
the next reading, tells a spike from a flood (see `lasted`).
"""

from enum import IntEnum

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from forebay_bridge.convert.rain import record_mm
from forebay_device.core.arrays import Bools, Codes, Floats, Ints
from forebay_device.core.errors import ForebayError
from forebay_device.core.units import Length
from forebay_device.series.channels import meaning

# What loggers write for "no value", and no water level or flow ever is.
SENTINELS = (-999.0, -999.9, -999.99, -6999.0, -7999.0, -8888.0, -9999.0, -32768.0, -99999.0)
_ABSURD = 1e9
_OVER_THE_RECORD = 1.25

SMALLEST_JUMP_M = 0.15
RAIN_SPAN_S = 3600.0  # rain is also judged by its total over this long

_RECENT = 24  # how many earlier moves set the size of an ordinary one
_UNUSUAL = 6.0  # a jump is this many times an ordinary move
_FLAT_READINGS = 96
HISTORY = _FLAT_READINGS + 1


class Flag(IntEnum):
    """QARTOD's verdicts."""

    PASS = 1
    NOT_EVALUATED = 2
    SUSPECT = 3
    FAIL = 4
    MISSING = 9


class Reason(IntEnum):
    """Why a reading has its flag. The numbers are stored, so they never change."""

    NONE = 0
    MISSING = 1
    SENTINEL = 2
    RANGE = 3
    JUMP = 4
    SPIKE = 5
    FLAT = 6
    SENSOR_FAULT = 7
    MARKED_BAD = 8
    STEP = 9
    FROZEN = 10
    STUCK = 11
    RATE = 12
    LEAP = 13

    @property
    def flag(self) -> Flag:
        return Flag(_FLAGS[self])


_FLAGS = np.array([1, 9, 4, 4, 3, 4, 3, 4, 4, 3, 3, 3, 4, 4], np.uint8)
_USABLE = np.less_equal(_FLAGS, Flag.SUSPECT)


class Limits(BaseModel):
    """One channel's limits, in its own unit. What is left out follows from the channel's name."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    lowest: Length | None = None
    highest: Length | None = None
    jump: Length | None = Field(default=None, gt=0)  # no smaller move is ever suspect


def flags(reasons: Codes) -> Codes:
    return _FLAGS[reasons]


def usable(reasons: Codes) -> Bools:
    return _USABLE.take(reasons)


def check(
    channel: str, values: Floats, limits: Limits | None = None, times: Floats | None = None
) -> Codes:
    """The `Reason` for each of a channel's readings, oldest first. NaN is missing.

    With their `times`, in seconds, rain is also held to what can fall in so short a time.
    """
    limits, sense = limits or Limits(), meaning(channel)
    lowest = sense.lowest if limits.lowest is None else limits.lowest
    highest = sense.highest if limits.highest is None else limits.highest
    reasons = np.zeros(len(values), np.uint8)
    reasons[(values < lowest) | (values > highest) | (np.abs(values) > _ABSURD)] = Reason.RANGE
    reasons[np.isin(values, SENTINELS)] = Reason.SENTINEL
    reasons[np.isnan(values)] = Reason.MISSING

    if sense.summed and times is not None:
        kept = np.flatnonzero(reasons == Reason.NONE)
        reasons[kept[_too_much_rain(times[kept], values[kept])]] = Reason.RATE

    smallest_jump = limits.jump or (SMALLEST_JUMP_M if sense.stage else None)
    if smallest_jump:
        kept = np.flatnonzero(reasons == Reason.NONE)
        reasons[kept[_flat(values[kept])]] = Reason.FLAT
        reasons[kept[_jumps(values[kept], smallest_jump)]] = Reason.JUMP
    return reasons


def lasted(before: Floats | float, jumped: Floats | float, after: Floats | float) -> Bools:
    """Whether the reading after a jump kept at least a third of it. If not, it was a spike."""
    return np.asarray((after - before) * np.sign(jumped - before) >= np.abs(jumped - before) / 3)


def exceeds_record(mm: Floats | float, seconds: Floats | float) -> Bools:
    return np.asarray(mm > _OVER_THE_RECORD * record_mm(np.asarray(seconds)))


def _too_much_rain(times: Floats, amounts: Floats) -> Bools:
    """More than the world's record, since the reading before or over the last hour."""
    spans = np.diff(times, prepend=-np.inf)
    alone = exceeds_record(amounts, spans)
    totals = np.append(0, np.cumsum(amounts * (~alone & (spans < RAIN_SPAN_S))))
    wet = np.flatnonzero((amounts > 0) & (spans < RAIN_SPAN_S))
    hourly = totals[wet + 1] - totals[np.searchsorted(times, times[wet] - RAIN_SPAN_S, "right")]
    alone[wet[exceeds_record(hourly, RAIN_SPAN_S)]] = True
    return np.asarray(alone)


def _flat(values: Floats) -> Bools:
    index = np.arange(len(values))
    changed = np.diff(values, prepend=np.nan) != 0
    return np.asarray(index - np.maximum.accumulate(index * changed) >= _FLAT_READINGS)


def _jumps(values: Floats, smallest: float) -> Ints:
    moves = np.diff(values, prepend=values[:1])
    return np.union1d(_leaps(values, moves, smallest), _bends(moves, 2 * smallest))


def _leaps(values: Floats, moves: Floats, smallest: float) -> Ints:
    """Moves far larger than the recent ones."""
    size = np.abs(moves)
    at = np.flatnonzero(size > smallest)
    earlier = at[:, None] - np.arange(1, _RECENT + 1)
    # The third largest, so that one spike's rise and fall do not hide the next spike.
    ordinary = np.sort(np.where(earlier > 0, size[earlier.clip(0)], 0), axis=1)[:, -3]
    limit = np.maximum(smallest, _UNUSUAL * ordinary)
    # Near the usual level too, or the second of two spikes would pass for a return to the first.
    before = values[earlier[:, :5].clip(0)]
    origins = np.stack([before[:, 1], np.median(before, axis=1)])
    back_from_spike = (np.abs(values[at] - origins) <= limit).all(axis=0)
    gathering_pace = moves[at - 1] * np.sign(moves[at]) > size[at] / _UNUSUAL
    return np.compress((size[at] > limit) & ~back_from_spike & ~gathering_pace, at)


def _bends(moves: Floats, smallest: float) -> Ints:
    """Sudden turns from a smooth course. A tide's or a reservoir's own moves would hide these."""
    bends = np.diff(moves, prepend=0)
    size = np.abs(bends)
    at = np.flatnonzero(size > smallest)
    at = at[at > _RECENT + 1]
    # The fourth largest, since one spike makes three bends.
    ordinary = np.sort(size[at[:, None] - np.arange(1, _RECENT + 1)], axis=1)[:, -4]
    limit = np.maximum(smallest, _UNUSUAL * ordinary)
    # A flood gathering pace, or the way back from a spike.
    under_way = np.maximum(size[at - 1], size[at - 2]) > size[at] / _UNUSUAL
    levelling_off = np.abs(moves[at]) <= np.abs(moves[at - 1])
    return np.compress((size[at] > limit) & ~under_way & ~levelling_off, at)


def refuse_impossible(channel: str, values: Floats) -> None:
    """For values that someone gave, in a plan or a weather run. NaN says nothing, and passes."""
    given = values[~np.isnan(values)]
    if not (possible := usable(check(channel, given))).all():
        raise ForebayError(f"{given[~possible][0]:g} is not a possible value of {channel}")
