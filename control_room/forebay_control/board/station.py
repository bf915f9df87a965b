"""The newest word from one station."""

import math
from dataclasses import dataclass, field

from forebay_device.messages.alarm import Alarm
from forebay_device.messages.base import Message
from forebay_device.messages.components import Components
from forebay_device.messages.forecast import Forecast, Plan
from forebay_device.messages.reading import Reading
from forebay_device.messages.status import Status
from forebay_device.messages.update import Training, UpdateLog

# The other topics carry files between the training host and the stations.
KINDS = ("status", "alarm", "forecast", "reading", "components", "plan", "update", "training")
LEVEL = "level"
USABLE_FLAGS = (1, 2, 3)
CLOCKS_DIFFER_S = 300  # a time further ahead than this comes from a wrong clock
RECENT_CELLS = 24
_ASSUMED_STEP_S, _FINEST_CELL_S = 3600, 300

Level = tuple[float, float]  # seconds since 1970, and metres


@dataclass
class Station:
    """Its fields are named for the kinds of message."""

    id: str
    reading: Reading | None = None
    forecast: Forecast | None = None
    components: Components | None = None
    alarm: Alarm | None = None
    status: Status | None = None
    plan: Plan | None = None
    update: UpdateLog | None = None
    training: Training | None = None
    levels: list[Level] = field(default_factory=list)  # the newest in each recent cell, in order

    @property
    def step_s(self) -> float:
        if self.status and self.status.step_s:
            return self.status.step_s
        if self.forecast and self.forecast.points:
            first = self.forecast.points[0]
            return max((first.time - self.forecast.issued).total_seconds() / max(first.lead, 1), 1)
        return _ASSUMED_STEP_S

    @property
    def cell_s(self) -> float:
        return max(self.step_s, _FINEST_CELL_S)

    @property
    def stale_after_s(self) -> float:
        """The age at which a level no longer stands for the present."""
        if self.status and self.status.sample_every_s:
            return max(2.5 * self.status.sample_every_s + 10, min(2 * self.step_s, 1800))
        return 2 * self.step_s + 60

    def take(self, kind: str, message: Message | None, now: float) -> None:
        if isinstance(message, Reading):
            time, level = message.time.timestamp(), message.values.get(LEVEL)
            if level is not None and message.flags.get(LEVEL, 1) in USABLE_FLAGS:
                self._note(time, level, now)
            if self.reading and time < self.reading.time.timestamp() <= now + CLOCKS_DIFFER_S:
                return  # from a backlog
        setattr(self, kind, message)
        # Readings are not retained, so after a start these are the first news of the level.
        if isinstance(message, Status) and (sensor := message.sensors.get(LEVEL)):
            if sensor.last_good and sensor.value is not None:
                self._note(sensor.last_good.timestamp(), sensor.value, now)
        elif isinstance(message, Forecast) and message.level is not None:
            time = message.issued.timestamp() - max(message.quality.level_age_s or 0, 0)
            if time > 0 and not (self.levels and self.levels[-1][0] > time - self.step_s):
                self._note(time, message.level, now)

    def _note(self, time: float, level: float, now: float) -> None:
        # What a wrong clock dated in the future must not hide the true levels that follow.
        latest = max(time, now + CLOCKS_DIFFER_S)
        known = dict(each for each in self.levels if each[0] <= latest) | {time: level}
        cell_s = self.cell_s
        cells = {math.ceil(each[0] / cell_s): each for each in sorted(known.items())}
        oldest = max(cells) - RECENT_CELLS
        self.levels = [each for cell, each in cells.items() if cell > oldest]
