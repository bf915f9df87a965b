"""Any bytes, in any pieces, give a reading or one kind of error, in bounded memory."""

import json
import math
import random
import struct
import tracemalloc
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forebay_bridge import Poller, SensorError
from forebay_bridge.protocols import modbus, sdi12, streams
from tests.support.sensors import sensors

GOOD = {
    streams.MaxBotixParser: (b"R1234\r", {"": 1234}),
    streams.NmeaParser: (b"$SDDPT,2.5,0.0*50\r\n", {"": 2.5, "offset": 0}),
    streams.LineParser: (streams.format_line({"level": -1.5}), {"level": -1.5}),
    streams.A02yyParser: (bytes([0xFF, 0x02, 0xFF, 0x00]), {"": 767}),
}
REQUEST = modbus.request(7, 4, 100, 2)
ANSWER = modbus.framed(b"\x07\x04\x04wxyz")


def pieces_like(frame):
    """Noise among whole and broken frames, which gets deeper into a parser than noise alone."""
    cut = st.integers(0, len(frame))
    part = st.builds(lambda a, b: frame[a:b], cut, cut)
    return st.lists(st.one_of(st.binary(max_size=20), part, st.just(frame)), max_size=12)


def readings(events):
    assert all(isinstance(event, dict | SensorError) for event in events)
    return [event for event in events if isinstance(event, dict)]


@pytest.mark.parametrize("parser", GOOD)
@given(data=st.data())
def test_a_stream_reads_alike_in_any_pieces_and_finds_its_way_back(parser, data):
    frame, meaning = GOOD[parser]
    pieces = [*data.draw(pieces_like(frame)), frame * 4]
    whole, split, bytewise = b"".join(pieces), parser(), parser()
    expected = readings(parser().feed(whole))
    assert readings([event for piece in pieces for event in split.feed(piece)]) == expected
    assert readings([event for byte in whole for event in bytewise.feed(bytes([byte]))]) == expected
    assert expected[-1] == meaning


@pytest.mark.parametrize("parser", [streams.NmeaParser, streams.LineParser, streams.A02yyParser])
def test_no_flipped_bit_changes_a_checksummed_reading(parser):
    frame, meaning = GOOD[parser]
    for bit in range(8 * len(frame)):
        damaged = (int.from_bytes(frame) ^ 1 << bit).to_bytes(len(frame))
        assert all(found == meaning for found in readings(parser().feed(damaged + frame * 3)))


@given(st.lists(st.text("0123456789.-+eEnaifMF ", max_size=6), max_size=8), st.booleans())
def test_any_fields_under_a_right_checksum_are_numbers_or_errors(fields, dbt):
    body = ",".join(["SDDBT" if dbt else "SDDPT", *fields]).encode()
    checksum = 0
    for byte in body:
        checksum ^= byte
    events = streams.NmeaParser().feed(b"$%s*%02X\r\n" % (body, checksum))
    events += streams.LineParser().feed(streams.format_line({"a": "".join(fields)}))
    assert len(events) == 2
    assert all(isinstance(value, float) for found in readings(events) for value in found.values())


@pytest.mark.parametrize("parser", [*GOOD, lambda: modbus.Reply(REQUEST)])
def test_a_babbler_takes_bounded_memory(parser):
    endless = parser()
    noise = bytes(random.Random(0).choices(b"R0123456789$,*\xff", k=4096))
    tracemalloc.start()
    for _ in range(25):
        endless.feed(noise)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 30_000  # of 100,000 bytes fed


@given(pieces_like(ANSWER), st.booleans())
def test_a_modbus_answer_is_the_one_sent_or_an_error(pieces, echo):
    reply = modbus.Reply(REQUEST)
    with suppress(SensorError):
        for piece in [REQUEST * echo, *pieces]:
            assert reply.feed(piece) in (None, b"wxyz")


@given(st.integers(1, 247), st.integers(0, 0xFFFF), st.binary(min_size=4, max_size=4))
def test_an_answer_is_found_after_an_echo_a_stray_zero_and_another_devices_answer(
    address, start, data
):
    request = modbus.request(address, 3, start, 2)
    other = modbus.framed(bytes([address + 1, 3, 4, 9, 9, 9, 9]))
    line = request + b"\0" + other + modbus.framed(bytes([address, 3, 4]) + data)
    reply = modbus.Reply(request)
    assert [reply.feed(bytes([byte])) for byte in line] == [None] * (len(line) - 1) + [data]


def test_an_echo_and_a_zero_byte_are_no_answer_although_their_crc_is_right():
    request = modbus.request(1, 3, 0x0400, 2)
    assert modbus.framed(request[:7]) == request + b"\0"
    assert modbus.Reply(request).feed(request + b"\0") is None


@given(st.binary(min_size=4, max_size=4), st.sampled_from(modbus.ORDERS))
def test_a_float_is_shortened_without_changing_its_bits(data, order):
    number = modbus.decode(data, "float32", order)
    assert math.isnan(number) or struct.pack(">f", number) == modbus.reordered(data, order)


@given(st.binary(max_size=40) | st.text("0+-.19", max_size=20).map(str.encode), st.booleans())
def test_an_sdi12_line_is_values_or_an_error(line, crc):
    with suppress(SensorError):
        assert all(map(math.isfinite, sdi12.values(line + sdi12.crc_text(line) * crc, crc)))
    with suppress(SensorError):
        assert sdi12.announcement(line) <= (999, 99)


_JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["time", "values", "flags", "level", "0"]), inner)
    ),
)


@given(st.binary() | _JSON.map(lambda message: json.dumps(message).encode()))
def test_any_payload_is_a_value_or_a_fault(payload):
    topic, common = "forebay/v1/up/reading", {"protocol": "mqtt", "unit": "m"}
    tables = sensors(
        {**common, "channel": "level", "station": "up"},
        {**common, "channel": "bare", "topic": topic},
        {**common, "channel": "deep", "topic": topic, "field": "values.0", "time_field": "time"},
    )
    poller = Poller(tables)
    poller.deliver(topic, payload, 0)
    for sample in poller.poll(0, 1).values():
        assert sample.fault or math.isfinite(sample.value)
        assert (sample.fault is None) != (sample.value is None)
