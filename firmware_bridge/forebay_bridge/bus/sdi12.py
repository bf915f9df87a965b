"""SDI-12 sensors behind an adapter that does the bus timing."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from forebay_bridge.bus.driver import Driver
from forebay_bridge.bus.port import Port
from forebay_bridge.protocols import sdi12
from forebay_bridge.protocols.lines import Lines
from forebay_bridge.samples import Fault, Raw, SensorError
from forebay_bridge.settings.sensors import Sdi12

T = TypeVar("T")


@dataclass
class _Measurement:
    """One command to one sensor, which serves all the channels among its values."""

    channels: list[Sdi12]
    count: int = 0
    ready: float | None = None

    @property
    def sensor(self) -> Sdi12:
        return self.channels[0]


class Sdi12Driver(Driver[Sdi12]):
    def __init__(self, port: Port, sensors: Sequence[Sdi12]) -> None:
        super().__init__(port, sensors)
        self._silent: set[str] = set()
        self._lines = Lines()
        self._unread: list[bytes] = []

    def read(self, sensors: Sequence[Sdi12], deadline: float) -> Iterator[tuple[str, Raw]]:
        grouped: dict[tuple[str, str], _Measurement] = {}
        for sensor in sensors:
            key = sensor.address, sensor.command
            grouped.setdefault(key, _Measurement([])).channels.append(sensor)
        # Concurrent measurements start first, and sensors that were silent last time go last.
        waiting = sorted(
            grouped.values(),
            key=lambda m: (m.sensor.address in self._silent, m.sensor.command[0] != "C"),
        )
        while waiting and (now := time.monotonic()) < deadline:
            # A command to a sensor that is measuring would abort its measurement.
            begun = sorted((m for m in waiting if m.ready is not None), key=lambda m: m.ready or 0)
            busy = {m.sensor.address for m in begun}
            due = [m for m in begun if (m.ready or 0) <= now]
            measurement = (due + [m for m in waiting if m.sensor.address not in busy] + begun)[0]
            try:
                if (found := self._advance(measurement, deadline)) is None:
                    continue
                for sensor in measurement.channels:
                    if sensor.position <= len(found):
                        yield sensor.channel, found[sensor.position - 1]
                    else:
                        detail = f"address {sensor.address} gave {len(found)} values"
                        yield sensor.channel, SensorError(Fault.NO_VALUE, detail)
            except SensorError as error:
                if error.fault is Fault.PORT:
                    raise
                yield from ((sensor.channel, error) for sensor in measurement.channels)
            waiting.remove(measurement)

    def _advance(self, measurement: _Measurement, deadline: float) -> list[float] | None:
        """The values, or None if a concurrent measurement has only been started."""
        sensor = measurement.sensor
        page = partial(sdi12.values, crc=sdi12.has_crc(sensor.command))
        if sensor.command[0] == "R":
            return self._ask(sensor, sensor.command, page, deadline)
        if measurement.ready is None:
            seconds, measurement.count = self._ask(
                sensor, sensor.command, sdi12.announcement, deadline
            )
            measurement.ready = time.monotonic() + seconds
            if sensor.command[0] == "C":
                return None
        # The service request, which is the address alone, ends the wait early. It may never come.
        until = min(measurement.ready, deadline)
        while (line := self._line(sensor, until)) and line != sensor.address.encode():
            pass
        if line is None and measurement.ready > deadline:
            self._silent.add(sensor.address)  # or it would use up the others' time at every poll
            detail = f"address {sensor.address} takes longer to measure than a poll may last"
            raise SensorError(Fault.NO_ANSWER, detail)
        found: list[float] = []
        for number in range(10):
            if len(found) >= measurement.count:
                break
            more = self._ask(sensor, f"D{number}", page, deadline)
            if not (more := more or self._overdue(sensor, page, deadline)):
                break
            found += more
        if found and len(found) != measurement.count:
            detail = f"{len(found)} values came, of {measurement.count} announced"
            raise SensorError(Fault.CORRUPT, detail)  # which is which cannot be known
        return found

    def _overdue(
        self, sensor: Sdi12, page: Callable[[bytes], list[float]], deadline: float
    ) -> list[float]:
        """A late service request looks like an empty page, with the real page still to come."""
        line = self._line(sensor, min(time.monotonic() + sensor.timeout_s, deadline))
        return page(line) if line else []

    def _ask(self, sensor: Sdi12, command: str, parse: Callable[[bytes], T], deadline: float) -> T:
        """A sensor that was answering is asked up to three times, as the standard has it."""
        tries = 1 if sensor.address in self._silent else 3
        while True:
            self._lines, self._unread = Lines(), []
            self.port.ask(f"{sensor.address}{command}!{sensor.terminator}".encode())
            try:
                line = self._line(sensor, min(time.monotonic() + sensor.timeout_s, deadline))
                if line is None:
                    tries = 1  # the adapter has done the retries for silence
                    self._silent.add(sensor.address)
                    raise SensorError(Fault.NO_ANSWER, f"address {sensor.address} did not answer")
                self._silent.discard(sensor.address)
                return parse(line)
            except SensorError as error:
                tries -= 1
                if not tries or error.fault is Fault.PORT:
                    raise

    def _line(self, sensor: Sdi12, until: float) -> bytes | None:
        """The sensor's next line, without an echo of the command or the zero byte of a break."""
        expired = False
        while True:
            while self._unread:
                line = self._unread.pop(0).rpartition(b"!")[2].lstrip(b"\0")
                if line.startswith(sensor.address.encode()):
                    return line
            if expired:
                return None
            self._unread = self._lines.feed(self.port.read(until))
            expired = time.monotonic() >= until
