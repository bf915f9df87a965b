"""The `[[sensor]]` tables: what would give a wrong number is refused by name."""

import subprocess
import sys

import pytest
from pydantic import ValidationError

from tests.support.sensors import modbus, sensors

SDI12 = {"protocol": "sdi12", "port": "/dev/x", "channel": "level", "unit": "m"}
LATER, EARLIER = ({"since": f"202{n}-01-01T00:00:00Z", "offset": n} for n in (6, 5))


def test_a_line_is_9600_8n1_by_default_and_settings_survive_a_round_trip():
    (sensor,) = sensors(modbus(register=2002))
    assert (sensor.baud, sensor.data_bits, sensor.parity, sensor.stop_bits) == (9600, 8, "N", 1)
    assert sensors(sensor.model_dump()) == (sensor,)


@pytest.mark.parametrize(
    ("tables", "said"),
    [
        ([modbus(regster=1)], "regster"),
        ([modbus(protocol="hart")], "'modbus', 'sdi12'"),
        ([modbus(function=6)], "3 or 4"),
        ([modbus(address=0)], "address"),
        ([modbus(port="ttyUSB0")], "socket://host:port"),
        ([modbus(port="socket://host")], "socket://host:port"),
        ([modbus(unit="cfs")], "one of m, cm"),
        ([modbus(channel="a/b")], "channel"),
        ([modbus(measures="distance")], "needs `offset`"),
        ([modbus(measures="distance", unit="bar", offset=1)], "is for a length"),
        ([modbus(scale=0)], "scale of 0"),
        ([modbus(offset=float("nan"))], "finite"),
        ([modbus(offsets=[LATER, EARLIER])], "order of date"),
        ([modbus(offsets=[{"since": "2026-01-01T00:00:00", "offset": 1}])], "timezone"),
        ([modbus(counter=True)], "rain channel"),
        ([modbus(blind_zone_m=0.3)], "no effect"),
        ([modbus(status_mask=1)], "no effect"),
        ([modbus(unit="bar", barometer="air")], "barometer"),
        ([modbus(), modbus()], "two sensors"),
        ([modbus(), modbus(channel="gate", parity="E")], "differ in parity"),
        ([modbus("/dev/x", channel="gate"), SDI12], "differ in protocol"),
        ([SDI12 | {"command": "A1"}], "command"),  # it would change the sensor's address
        ([SDI12 | {"protocol": "nmea"}], "measures"),
        ([SDI12 | {"protocol": "line", "channel": "rain", "unit": "mm"}], "counter = true"),
        ([{"protocol": "mqtt", "channel": "level", "unit": "m"}], "either `topic`"),
        ([{"protocol": "mqtt", "channel": "level", "unit": "m", "topic": "a/#"}], "topic"),
        ([modbus(channel=f"c{n}") for n in range(257)], "at most 256"),
    ],
)
def test_refusals(tables, said):
    with pytest.raises(ValidationError) as refusal:
        sensors(*tables)
    assert any(said in f"{fault['loc']} {fault['msg']}" for fault in refusal.value.errors())


def test_the_bridge_imports_nothing_else_of_ours():
    program = "import sys, forebay_bridge.probe, forebay_bridge.simulate; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {name.split(".")[0] for name in loaded if "forebay" in name} <= {"forebay_bridge"}
