"""Sensors that talk without being asked."""

import os
import time
import tty

import pytest

from forebay_bridge import Fault, Poller, SensorError
from forebay_bridge.protocols import streams
from forebay_bridge.simulate import Simulator, StreamDevice
from tests.support.mosquitto import wait_for
from tests.support.sensors import PATIENT, sensors

MAXBOTIX = {"protocol": "maxbotix", "channel": "level", "offset": 10, "settle_s": 0}


def read(frame, *tables):
    with Simulator(StreamDevice(lambda: frame, 0.01)) as sim:
        with_port = ({"port": sim.port, "timeout_s": 10, **table} for table in tables)
        with Poller(sensors(*with_port)) as poller:
            return list(poller.poll(0, PATIENT).values())


@pytest.fixture
def line():
    """A port, and a function that sends to it and waits until the poller has heard."""
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    heard = []

    def send(data):
        heard.clear()
        os.write(ours, data)
        wait_for(lambda: b"".join(heard) == data)

    os.write(ours, b"R4000\r")  # from before the station started
    table = {**MAXBOTIX, "port": os.ttyname(theirs), "timeout_s": 0.05}
    yield table, send, lambda *event: heard.append(event[2])
    os.close(ours)
    os.close(theirs)


def test_the_newest_frame_is_used_and_only_once(line):
    table, send, tap = line
    with Poller(sensors({**table, "max_age_s": 60}), tap=tap) as poller:
        assert poller.poll(0, PATIENT)["level"].fault is Fault.NO_ANSWER
        send(b"R3000\r" * 50 + b"R1234\rR12")
        assert poller.poll(0, PATIENT)["level"].value == 8.766
        assert poller.poll(0, PATIENT)["level"].fault is Fault.NO_ANSWER


def test_the_last_frame_of_a_sensor_that_has_died_is_not_a_reading(line):
    table, send, tap = line
    with Poller(sensors({**table, "max_age_s": 0.05}), tap=tap) as poller:
        poller.poll(0, PATIENT)
        send(b"R1234\r")
        time.sleep(0.06)
        assert poller.poll(0, PATIENT)["level"].fault is Fault.NO_ANSWER


@pytest.mark.parametrize(
    ("frame", "keys", "result"),
    [
        (b"HRXL-MaxSonar-WRL\rRoHS 1.8b078\rR2500\r", {}, 7.5),
        (b"R2500 \r", {}, 7.5),
        (b"R250\r", {"unit": "cm", "digits": 3}, 7.5),
        (b"R5000\r", {}, Fault.NO_VALUE),
        (b"R9999\r", {}, Fault.NO_VALUE),
        (b"R5000\r", {"sentinels": [9999]}, 5.0),
        (b"R0300\r", {}, Fault.BLIND_ZONE),
        (b"R0500\r", {}, Fault.NO_VALUE),
    ],
)
def test_maxbotix(frame, keys, result):
    (sample,) = read(frame, MAXBOTIX | keys)
    assert (sample.fault or sample.value) == result


def test_a_maxbotix_frame_that_lost_a_digit_is_not_a_flood():
    (event,) = streams.MaxBotixParser().feed(b"R234\r")
    assert isinstance(event, SensorError)


def test_a02yy_finds_its_frames_when_ff_is_data_and_sum():
    frame = bytes([0xFF, 0x01, 0xFF, 0xFF])
    for start in range(4):
        events = streams.A02yyParser().feed((frame * 5)[start:])
        assert {event[""] for event in events if isinstance(event, dict)} == {511}


def test_nmea_depth_is_found_among_other_sentences():
    frame = b"$YXMTW,12.5,C*14\r\n$SDDBT,10.0,f,,M,,F*37\r\n"
    table = {"protocol": "nmea", "channel": "level", "measures": "distance", "offset": 5}
    assert read(frame, table)[0].value == 1.952


def test_a_front_ends_line_feeds_several_channels():
    frame = b"# booted\r\n" + streams.format_line({"h": 1234, "battery": 12.6, "gate": ""})
    level, battery, gate = read(
        frame,
        {"protocol": "line", "channel": "level", "field": "h", "unit": "mm"},
        {"protocol": "line", "channel": "battery", "unit": "V"},
        {"protocol": "line", "channel": "gate", "unit": "m"},
    )
    assert (level.value, battery.value, gate.fault) == (1.234, 12.6, Fault.NO_VALUE)
