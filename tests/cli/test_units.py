"""Every unit in systemd/, judged by systemd's own tools."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "systemd"
every_unit = pytest.mark.parametrize("unit", sorted(FOLDER.iterdir()), ids=lambda path: path.name)


def settings(unit):
    return re.findall(r"^(\w+)=(.*)$", unit.read_text(), re.MULTILINE)


def analyze(*words):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not installed")
    result = subprocess.run(["systemd-analyze", *words], capture_output=True, text=True)
    return result.returncode, result.stdout + result.stderr


@every_unit
def test_systemd_finds_no_fault(unit, tmp_path):
    # `verify` wants the program to exist.
    program = "/opt/forebay/current/bin/forebay"
    assert dict(settings(unit))["ExecStart"].startswith(program)
    (tmp_path / unit.name).write_text(unit.read_text().replace(program, "/bin/true"))
    assert analyze("verify", "--recursive-errors=no", tmp_path / unit.name) == (0, "")


@every_unit
def test_exposure_is_3_or_less(unit):
    code, output = analyze("security", "--offline=true", "--threshold=30", unit)
    assert code == 0, output


@every_unit
def test_it_is_not_root_and_never_stops_restarting(unit):
    found = dict(settings(unit))
    assert found.get("User", "root") != "root" or found.get("DynamicUser") == "yes"
    assert (found["Restart"], found["StartLimitIntervalSec"]) == ("always", "0")


def test_the_station_reports_readiness_and_may_use_serial_ports_and_compiled_code():
    found = dict(settings(FOLDER / "forebay-station.service"))
    assert (found["Type"], found["SupplementaryGroups"]) == ("notify", "dialout")
    assert int(found["WatchdogSec"]) > 0
    harmful = {"PrivateDevices", "DevicePolicy", "ProtectClock", "MemoryDenyWriteExecute"}
    assert not {*harmful, "ProcSubset"} & found.keys()


def test_numbas_cache_goes_to_the_one_place_that_the_unit_can_write_and_is_used_again(tmp_path):
    found = dict(settings(FOLDER / "forebay-station.service"))
    name, folder = found["Environment"].split("=")
    assert folder == f"/var/cache/{found['CacheDirectory']}"
    environment = {**os.environ, name: str(tmp_path), "HOME": "/proc", "NUMBA_DEBUG_CACHE": "1"}

    def cache_log():
        command = [sys.executable, "-m", "forebay_device.decomposition"]
        output = subprocess.check_output(command, env=environment, text=True)
        return re.findall(r"data (saved|loaded) \w+ '(.*)'", output)

    first, second = cache_log(), cache_log()
    assert {action for action, _ in first} >= {"saved"}
    assert {action for action, _ in second} == {"loaded"}
    assert all(Path(file).is_relative_to(tmp_path) for _, file in first + second)
