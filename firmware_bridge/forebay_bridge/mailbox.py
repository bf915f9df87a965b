"""A channel whose readings arrive by MQTT, held from their arrival to the next poll."""

import math
import threading

from forebay_bridge.convert.values import screen
from forebay_bridge.protocols import payloads
from forebay_bridge.samples import Fault, Raw, SensorError
from forebay_bridge.settings.sensors import Mqtt

_CLOCKS_DIFFER_S = 300.0


class Mailbox:
    def __init__(self, sensor: Mqtt, taken: float = -math.inf) -> None:
        self.sensor = sensor
        self.taken = self._newest = taken  # the latest times of measurement handed on, and seen
        self._lock = threading.Lock()
        self._unread: Raw | None = None
        self._arrived = -math.inf
        self._why_none = f"no message on {sensor.subscription}"

    def deliver(self, payload: bytes, now: float, retained: bool) -> None:
        with self._lock:
            try:
                raw, measured = payloads.decode(self.sensor, payload)
            except payloads.AbsentField as error:
                self._why_none = str(error)
                return
            except SensorError as error:
                raw, measured = error, None
            if measured is None and retained:
                self._why_none = "only a retained message, whose age is unknown"
            elif measured is None or self._is_news(measured, now):
                self._unread, self._arrived = self._joined(raw), now
                self._why_none = f"no new message on {self.sensor.subscription}"

    def take(self, now: float) -> Raw | None:
        """Each message once. None while there is no news, and none is overdue."""
        with self._lock:
            raw, self._unread, self.taken = self._unread, None, self._newest
            recent = abs(now - self._arrived) <= self.sensor.max_age_s
            if recent or (raw is not None and self._is_amount):
                return raw
            return SensorError(Fault.NO_ANSWER, self._why_none)

    @property
    def _is_amount(self) -> bool:
        return self.sensor.is_rain and not self.sensor.is_counter

    def _is_news(self, measured: float, now: float) -> bool:
        """A backlog, a repeat or a wrong clock must not pass for the present."""
        if not -_CLOCKS_DIFFER_S <= now - measured <= self.sensor.max_age_s:
            self._why_none = f"the last message was {now - measured:.0f} s old: check both clocks"
            return False
        if measured <= self._newest <= now + _CLOCKS_DIFFER_S:
            return False
        self._newest = measured
        return True

    def _joined(self, raw: Raw) -> Raw:
        """Amounts of rain add up, and are unknown if any part is. Otherwise the newest counts."""
        if not self._is_amount or self._unread is None:
            return raw
        total = 0.0
        for part in (self._unread, raw):
            if isinstance(part, SensorError):
                return part
            try:
                screen(self.sensor, part)
            except SensorError as error:
                return error
            total += part
        return total
