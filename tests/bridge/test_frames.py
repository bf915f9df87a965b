"""Frames from specifications and manuals give their stated results, from the port to the sample."""

import json

import pytest

from forebay_bridge import Fault, Poller, SensorError
from forebay_bridge.protocols import modbus as rtu
from forebay_bridge.protocols import sdi12, streams
from forebay_bridge.simulate import Simulator, StreamDevice
from tests.support.sensors import PATIENT, Scripted, modbus, sensors


@pytest.fixture(scope="module")
def frames(shared):
    found = json.loads((shared / "frames.json").read_text())
    known = {"sdi12", "modbus_rtu", "nmea0183", "a02yyuw", "maxbotix"}
    assert {frame["protocol"] for frame in found} == known
    return found


def wire(frame, part):
    if f"{part}_hex" in frame:
        return bytes.fromhex(frame[f"{part}_hex"])
    return frame[f"{part}_text"].encode()


def read(device, table):
    with Simulator(device) as sim, Poller(sensors({**table, "port": sim.port})) as poller:
        return poller.poll(0, PATIENT)[table["channel"]]


def test_sdi12_frames(frames):
    for frame in (f for f in frames if f["protocol"] == "sdi12"):
        line, expected = wire(frame, "response").removesuffix(b"\r\n"), frame["expected"]
        assert line[:1].decode() == expected["address"]
        assert sdi12.values(line, crc=bool(frame["checksum_ok"])) == expected["values"]
        for earlier in frame.get("preceded_by", ()):
            _, count = sdi12.announcement(wire(earlier, "response").split()[0])
            assert count >= len(expected["values"])


def test_modbus_frames(frames):
    for frame in (f for f in frames if f["protocol"] == "modbus_rtu"):
        request, answer, expected = (
            wire(frame, "request"),
            wire(frame, "response"),
            frame["expected"],
        )
        start, count = int.from_bytes(request[2:4]), request[5]
        assert rtu.request(request[0], request[1], start, count) == request
        kind, size = ("float32", 4) if count in (2, 4) else ("uint16", 2)
        order = expected.get("order", "ABCD")
        if "error" in expected or "exception" in expected:
            said = "CRC" if "error" in expected else f"exception {expected['exception']}"
            with pytest.raises(SensorError, match=said):
                rtu.Reply(request).feed(answer)
            if "exception" in expected:
                continue
            answer = bytes.fromhex(expected["correct_frame_hex"])
        data = rtu.Reply(request).feed(answer)
        numbers = [
            rtu.decode(data[at : at + size], kind, order) for at in range(0, len(data), size)
        ]
        values = expected.get("values") or expected["values_if_corrected"]
        table = modbus(channel="x", function=request[1], register=start, type=kind, order=order)
        if expected.get("quality") == "fault":
            assert numbers == values
            first = {rtu.request(1, 4, 0, 1): rtu.framed(b"\x01\x04\x02" + data[:2])}
            assert read(Scripted(first), table | {"loop": [0, 5]}).fault is Fault.LOOP
        elif count > 2:
            assert numbers == pytest.approx(values, rel=1e-5)
        else:
            scale = 0.1 if "raw" in expected else 1
            sample = read(Scripted({request: answer}), table | {"scale": scale})
            if values == [None]:
                assert sample.fault.missing
            else:
                assert [sample.value] == pytest.approx(values, rel=1e-5)


def test_stream_frames(frames):
    tables = {
        "nmea0183": {"protocol": "nmea", "measures": "height"},
        "a02yyuw": {"protocol": "a02yy", "offset": 10},
        "maxbotix": {"protocol": "maxbotix", "offset": 10},
    }
    for frame in (f for f in frames if f["protocol"] in tables):
        data, expected = wire(frame, "response"), frame["expected"]
        if expected.get("ignore"):
            assert streams.MaxBotixParser().feed(data) == []
        elif "error" in expected:
            assert expected["error"] in str(streams.MaxBotixParser().feed(data)[-1])
        else:
            table = {
                "channel": "level",
                "settle_s": 0,
                "timeout_s": 10,
                **tables[frame["protocol"]],
            }
            sample = read(StreamDevice(lambda data=data: data, 0.01), table)
            if expected["values"] == [None]:
                assert sample.value is None
                assert sample.fault.missing
            else:
                assert sample.raw == pytest.approx(expected["values"][0])
            if len(expected["values"]) == 2:
                assert list(streams.NmeaParser().feed(data)[0].values()) == expected["values"]
