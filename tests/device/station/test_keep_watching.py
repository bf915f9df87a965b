"""The level is watched, and nothing reads as clear, whatever has become of the rest."""

import shutil
import threading
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from forebay_device.messages.base import utc
from forebay_device.station.daemon import Station
from forebay_device.station.forecasting import advising
from forebay_device.station.storage import database, reserve
from forebay_device.station.storage.entry import Entry, Measured
from forebay_device.station.storage.store import Store
from tests.support.mosquitto import wait_for
from tests.support.sensors import modbus
from tests.support.station import START, STEP
from tests.support.updates import bundle

FLOOD = [{"name": "flood", "high": 2.1}]
HOURLY = {"step": "1h", "sample_every": "1min"}


def test_a_level_that_leaves_the_band_between_steps_is_forecast_from(rig):
    rig.level = 1.0
    rig.start(station=HOURLY, alarm=[{"name": "flood", "high": 2.0}])
    assert rig.step(1.0, 1.0).level_time is None
    levels = np.arange(1.05, 1.96, 0.05).tolist()
    behind = [level - rig.step(level).level for level in levels]
    assert max(behind) < 10 * 0.05
    forecast = rig.step(None, None, None, None)
    assert (forecast.issued, forecast.level) == (utc(START), pytest.approx(1.95, abs=0.04))
    assert rig.threshold()["chance"] > 0.2
    assert rig.start(station=HOURLY).forecast.level == pytest.approx(1.95, abs=0.04)


def test_a_level_within_the_band_is_forecast_once_a_step(rig):
    first = rig.start(station=HOURLY).forecast
    assert rig.step(*2 + 0.01 * np.sin(np.arange(59))) is first


@pytest.mark.parametrize("fault", ["flipped", "absent", "misfit"])
def test_a_station_carries_on_without_its_bundle_and_says_so(rig, fault):
    content = bytearray(bundle(step=3600 if fault == "misfit" else STEP))
    content[200] ^= fault == "flipped"
    if fault != "absent":
        (rig.folder / "m.forebay").write_bytes(content)
    station = rig.start(model={"bundle": rig.folder / "m.forebay"}, alarm=FLOOD)
    assert "the model cannot be used" in station.status().problems[0]
    assert "the model cannot be used" in rig.step(2.125).quality.reasons[0]
    assert rig.threshold()["state"] == "active"


def test_a_fault_anywhere_in_the_forecast_stage_stops_no_observed_alarm(rig):
    station = rig.start(alarm=FLOOD)
    station.forecasting.weather.review = lambda _: 1 / 0
    rig.step(2.125)
    assert rig.threshold()["state"] == "active"
    assert "no new forecast" in station.status().problems[0]


def test_a_new_station_takes_up_the_base_model_and_plans_at_its_twelfth_step(rig):
    sensors = [modbus(rig.sensor.port), modbus(rig.sensor.port, channel="gate")]
    rig.start(model={"start_with": "base"}, sensor=sensors)
    names = [rig.step(2 + 0.01 * step).model.name for step in range(1, 13)]
    assert names == ["persistence"] * 10 + ["base"] * 2
    now = rig.clock.now()

    def gate(name, opening):
        times = [utc(now).isoformat(), utc(now + 9 * STEP).isoformat()]
        return {"name": name, "points": [{"time": t, "values": {"gate": opening}} for t in times]}

    rig.tell("plan", gate("open", 3.0) | {"alternatives": [gate("shut", 0.0)]})
    forecast, status = rig.station.forecast, rig.station.status()
    assert forecast.points[-1].q50 <= forecast.alternatives[0].points[-1].q50
    assert (list(status.controls), status.update.model, status.problems) == (["gate"], None, [])


def test_advice_comes_with_a_warning_and_holds_up_no_reading_or_alarm(rig, monkeypatch):
    sensors = [modbus(rig.sensor.port), modbus(rig.sensor.port, channel="gate")]
    limits = {"controls": {"gate": {"lowest": 0, "highest": "10 ft"}}}
    station = rig.start(model={"start_with": "base"}, sensor=sensors, alarm=FLOOD, advice=limits)
    rig.step(*[None] * 14)
    assert station.status().controls["gate"].highest == 3.048
    allowed, advise = threading.Event(), advising.advise
    monkeypatch.setattr(advising, "advise", lambda *a, **k: allowed.wait(60) and advise(*a, **k))
    rig.step(2.03, 2.06, 2.09, 2.12)
    assert rig.threshold()["state"] == "active"
    allowed.set()
    issued = rig.heard.all("forecast")[-1]["issued"]
    advice = rig.heard.until("advice", lambda m: m["issued"] == issued)
    assert (advice["alarm"], advice["below"]) == ("flood", 2.1) and advice["chance_now"] > 0.5
    rig.step(0.0, None)
    advice = rig.heard.until("advice", lambda m: "in doubt" in m["words"])
    assert (advice["state"], advice["moves"]) == ("unavailable", [])


def test_a_metered_station_sends_every_forecast_and_alarm_but_less_of_the_rest(rig):
    station = rig.start(station={"metered": True}, alarm=[{"name": "flood", "high": 3}])
    rig.drained()
    rig.heard.messages.clear()
    rig.step(*[None] * 8)
    rig.threshold()
    assert [len(rig.heard.all(kind)) for kind in ("forecast", "alarm")] == [8, 8]
    assert len(rig.heard.all("status")) <= 3 and len(rig.heard.all("components")) <= 1
    for sent, made in zip(
        rig.heard.all("forecast")[-1]["points"], station.forecast.points, strict=True
    ):
        assert (sent["lead"], sent["q05"], sent["q95"]) == (
            made.lead,
            round(made.q05, 3),
            round(made.q95, 3),
        )


def test_two_stations_with_one_id_name_the_clash_and_say_unknown(rig):
    rig.start(alarm=[{"name": "flood", "high": 3}])
    rig.stop()
    shutil.copytree(rig.folder / "state", rig.folder / "clone")
    station = rig.start(alarm=[{"name": "flood", "high": 3}])
    assert not station.status().clash and rig.threshold()["state"] == "clear"
    cloned = rig.settings(station={"state_dir": rig.folder / "clone"})
    with Station(cloned, rig.clock) as twin:
        twin.tick()
        wait_for(lambda: station.status().clash and twin.status().clash)
    wait_for(lambda: station.link.connected)
    station.tick()
    threshold = rig.threshold()
    assert threshold["state"] == "unknown" and "another station" in threshold["held"]
    assert "another station is using this id" in station.status().problems[0]
    rig.step(None)
    assert rig.threshold()["state"] == "clear"


def reading(time):
    return Entry(time, {"level": Measured(2.0, 1, 0)}, uptime=time)


def test_a_full_disk_is_given_the_reserve_a_little_at_a_time(tmp_path, monkeypatch):
    with closing(Store(tmp_path)) as store:
        store.reserve.fill()
        kept, append = tmp_path / "reserve", database.Database.append

        def full_until_space_is_freed(self, entries):
            if kept.stat().st_size == reserve.RESERVE_BYTES:
                raise OSError(28, "No space left on device")
            append(self, entries)

        monkeypatch.setattr(database.Database, "append", full_until_space_is_freed)
        monkeypatch.setattr(reserve.shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
        store.add([reading(1)])
        store.commit()
        store.reserve.fill()
        assert (store.fault, list(store.waiting)) == (None, [])
        assert 0.9 < kept.stat().st_size / reserve.RESERVE_BYTES < 1


def test_numbers_of_readings_that_were_never_stored_are_not_given_out_again(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    for expected in ([1, 2], [3, 4]):
        with monkeypatch.context() as patch, closing(Store(tmp_path)) as store:
            patch.setattr(database.Database, "append", full)
            store.add([reading(1), reading(2)])
            store.commit()
            assert [entry.seq for entry in store.unsent(0, 9)] == expected
    with closing(Store(tmp_path)) as store:
        store.add([reading(3)])
        store.commit()
        assert [entry.seq for entry in store.unsent(0, 9)] == [5]
