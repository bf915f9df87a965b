"""Sensor tables for tests, and a device that follows a script."""

from pydantic import TypeAdapter

from forebay_bridge import Sensors
from forebay_bridge.simulate.devices import Device

_SENSORS = TypeAdapter(Sensors)
PATIENT = 20  # seconds that a poll may take; it returns as soon as all have answered


def sensors(*tables):
    return _SENSORS.validate_python(tables)


def modbus(port="/dev/null", **keys):
    """Waits long, so that a loaded machine's slow answer is not taken for none."""
    usual = {"channel": "level", "function": 4, "register": 0, "type": "float32", "unit": "m"}
    return {"protocol": "modbus", "port": port, "timeout_s": 10, **usual, **keys}


class Scripted(Device):
    """Answers each request from a table, whose lists give one answer after another."""

    def __init__(self, answers):
        self.answers, self.asked = answers, []

    def answer(self, received):
        self.asked.append(received)
        answer = self.answers.get(received, b"")
        answer = answer.pop(0) if isinstance(answer, list) else answer
        return answer() if callable(answer) else answer
