"""One stored reading."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from forebay_device.messages.base import utc
from forebay_device.messages.reading import Reading
from forebay_device.series.checks import Flag, Reason
from forebay_device.series.grid import Readings


class Origin(IntEnum):
    """Where an entry's time comes from. The numbers are stored, so they never change."""

    LIVE = 0
    CORRECTED = 1
    IMPORTED = 2
    WRONG_CLOCK = 3


class Measured(NamedTuple):
    """One channel's value in one reading, and what the checks made of it."""

    value: float | None  # in the channel's unit, kept even if it failed
    flag: int
    reason: int
    raw: float | None = None  # as the sensor sent it; None where that is `value`
    detail: str = ""  # the sensor's fault, in words

    @classmethod
    def of(
        cls, value: float | None, reason: Reason, raw: float | None = None, detail: str = ""
    ) -> "Measured":
        return cls(value, int(reason.flag), int(reason), None if raw == value else raw, detail)

    @property
    def usable(self) -> bool:
        return self.flag <= Flag.SUSPECT

    @property
    def as_sent(self) -> float | None:
        return self.value if self.raw is None else self.raw

    @property
    def why(self) -> str:
        name = Reason(self.reason).name.lower()
        return f"{name}: {self.detail}" if self.detail else name


@dataclass(frozen=True, slots=True)
class Entry:
    """One reading, as it is stored."""

    time: float
    channels: Mapping[str, Measured]
    origin: Origin = Origin.LIVE
    uptime: float | None = None  # by which the time can be put right
    seq: int = 0  # given when it is committed

    def packed(self) -> str:
        """The channels as JSON, without the defaults at the end of each."""
        short = {
            name: m if m.detail else m[:3] if m.raw is None else m[:4]
            for name, m in self.channels.items()
        }
        return json.dumps(short, separators=(",", ":"))

    @classmethod
    def from_row(cls, seq: int, time: float, origin: int, uptime: float, packed: str) -> "Entry":
        channels = {name: Measured(*fields) for name, fields in json.loads(packed).items()}
        return cls(time, channels, Origin(origin), uptime, seq)

    def message(self, station: str) -> Reading:
        channels = self.channels.items()
        clocks = {Origin.WRONG_CLOCK: "wrong", Origin.CORRECTED: "corrected"}
        rejected = {name: m.raw if m.value is None else m.value for name, m in channels}
        return Reading.model_validate(
            {
                "station": station,
                "seq": self.seq,
                "time": utc(self.time),
                "values": {name: m.value if m.usable else None for name, m in channels},
                "flags": {name: m.flag for name, m in channels},
                "reasons": {
                    name: Reason(m.reason).name.lower() for name, m in channels if m.reason
                },
                "raw": {n: rejected[n] for n, m in channels if not (m.usable or m.as_sent is None)},
                "clock": clocks.get(self.origin, "ok"),
                "imported": self.origin is Origin.IMPORTED,
            }
        )


def number(entries: Iterable[Entry], last: int) -> list[Entry]:
    """Those that have no `seq` yet take the ones after `last`."""
    numbered = []
    for entry in entries:
        numbered.append(entry if entry.seq else replace(entry, seq=last + 1))
        last = max(last, numbered[-1].seq)
    return numbered


# A time and its channels, each a `Measured` or the plain list that one is stored as.
Timed = tuple[float, Mapping[str, Sequence[Any]]]


def by_channel(rows: Iterable[Timed], channels: Iterable[str]) -> dict[str, Readings]:
    rows, series = list(rows), {}
    times = np.array([time for time, _ in rows], float)
    for name in channels:
        found = [measured.get(name) for _, measured in rows]
        given = [fields for fields in found if fields]
        series[name] = Readings(
            times if len(given) == len(rows) else times[[bool(fields) for fields in found]],
            np.array([fields[0] for fields in given], float),
            np.array([fields[2] for fields in given], np.uint8),
        )
    return series
