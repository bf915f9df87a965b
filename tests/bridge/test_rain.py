"""Rain counters wrap, reset, glitch and fall silent. None of that may become rain, or a dry day."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forebay_bridge import Fault, Poller, SensorError
from forebay_bridge.convert.rain import Count, Counter
from forebay_bridge.simulate import ModbusDevice, Simulator
from tests.support.sensors import PATIENT, modbus, sensors

TIP = 0.254


def tips(counts, modulus=128, every_s=900):
    counter, found = Counter(TIP, modulus, 1.5 * 3600, Count()), []
    for at, count in enumerate(counts):
        try:
            found.append(round(counter.rain_mm(count, at * every_s) / TIP))
        except SensorError:
            found.append(None)
    return found


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([5, 5, 7], [None, 0, 2]),
        ([126, 1, 1, 2], [None, None, 3, 1]),  # a wrap
        ([5, 4, 5, 6], [None, None, 0, 1]),  # as a wrap, this one bad count is 1.28 in
        ([5, 4, 4, 4], [None, None, None, 0]),
        ([60, 0, 0, 2], [None, None, None, 2]),  # a reset
        ([60, 0, 0, 0, 61, 61, 62], [None, None, None, 0, None, 1, 1]),  # zero for a while
        ([5, 105, 5], [None, None, 0]),
        ([5, 105, 107], [None, None, 102]),  # a cloudburst
    ],
)
def test_counts(counts, expected):
    assert tips(counts) == expected


def test_a_leap_that_no_storm_could_make_is_a_new_counter():
    assert tips([5, 9000, 9000, 9001], modulus=65_536) == [None, None, None, 1]


def test_rain_during_a_long_silence_is_not_put_in_one_step():
    assert tips([5, 15, 15], every_s=86_400) == [None, None, 0]


@given(st.integers(0, 127), st.lists(st.integers(0, 4), max_size=80))
def test_no_tip_is_lost_or_invented_over_any_wraps(start, falls):
    counts = [(start + sum(falls[:at])) % 128 for at in range(len(falls) + 1)]
    assert sum(filter(None, tips([*counts, counts[-1]]))) == sum(falls)


@pytest.fixture
def gauge():
    counts = []
    device = ModbusDevice({(1, 0): ("uint16", lambda: counts.pop(0) if counts[1:] else counts[0])})
    with Simulator(device) as sim:
        yield sim, counts, modbus(sim.port, channel="rain", type="uint16", unit="mm", scale=0.1)


def rain(poller, now):
    sample = poller.poll(now, PATIENT)["rain"]
    return sample.fault or sample.value


def test_a_second_look_settles_a_doubt_within_the_poll(gauge):
    _, counts, table = gauge
    counts += [65_530, 17, 65_531, 3, 3, 203]
    with Poller(sensors(table)) as poller:
        assert [rain(poller, 900 * n) for n in range(4)] == [Fault.NO_BASELINE, 0.1, 0.8, 20]


def test_a_silent_counter_is_missing_and_its_rain_comes_with_the_next_count(gauge):
    sim, counts, table = gauge
    counts += [10, 14]
    with Poller(sensors(table)) as poller:
        rain(poller, 0)
        sim.unplug()
        assert rain(poller, 60).missing
        sim.plug()
        assert rain(poller, 120) == 0.4


def test_a_restart_loses_no_rain_but_another_gauge_starts_anew(gauge):
    _, counts, table = gauge
    counts += [10, 14]
    with Poller(sensors(table)) as poller:
        rain(poller, 0)
        state = poller.state()
    with Poller(sensors(table), state=state) as poller:
        assert rain(poller, 60) == 0.4
    with Poller(sensors({**table, "scale": 0.2}), state=state) as poller:
        assert rain(poller, 60) is Fault.NO_BASELINE


@pytest.mark.parametrize(("count", "result"), [(14, Fault.NO_BASELINE), (10, 0)])
def test_rain_in_an_outage_of_unknown_length_is_not_put_in_one_step(gauge, count, result):
    _, counts, table = gauge
    counts += [10, count]
    with Poller(sensors(table)) as poller:
        rain(poller, 1_800_000_000)
        poller.doubt_gap()
        assert rain(poller, 1_800_000_060) == result
