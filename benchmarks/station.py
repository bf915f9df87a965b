"""What a station costs: a step's time, memory, idle CPU, starts, import and backlog.

    python -m benchmarks.station [--quick] [--python PROGRAM] [--record TIDY.csv BUNDLE...]

Each bundle runs on the record's last rows, moved so that they end now. The base model always runs:
on those rows, taken as hourly, or on a simulated level. Where there is rain, a weather run is sent.
The alarm is set so that advice is often needed. The sensors are simulated Modbus registers, and the
broker is a real mosquitto. Times of steps and commands are processor time.
"""

import argparse
import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import psutil
import structlog

from forebay_bridge.simulate import ModbusDevice, Simulator
from forebay_device.bundle.archive import read_bundle
from forebay_device.core.clock import ManualClock
from forebay_device.messages.base import utc
from forebay_device.messages.weather import Weather
from forebay_device.series.channels import meaning
from forebay_device.station.daemon import Station
from forebay_device.station.footprint import memory
from forebay_device.station.settings import load_settings
from forebay_device.station.storage.entry import Entry, Measured
from forebay_device.station.storage.importing import import_record
from forebay_device.station.storage.store import Store
from tests.support.mosquitto import Mosquitto, wait_for
from tests.support.sensors import modbus
from tests.support.station import Subscriber, flush

HISTORY, LIVE = 2000, 60
FOREBAY = [sys.executable, "-m", "forebay"]


def simulated(rows):
    return {"level": (2 + np.cumsum(np.random.default_rng(0).normal(0, 0.005, rows))).round(3)}


def last_rows(record, channels):
    with record.open(newline="") as file:
        rows = list(csv.DictReader(file))[-HISTORY - LIVE :]
    return {name: np.array([float(row[name] or "nan") for row in rows]) for name in channels}


class Site:
    """A station's folder, with sensors that give row `row` of the columns."""

    def __init__(self, stack, url, columns, step, bundle=None):
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.columns, self.step, self.row = columns, step, -LIVE - 1
        registers = {
            (1, 2 * at): lambda values=values: float(values[self.row])
            for at, values in enumerate(columns.values())
        }
        port = stack.enter_context(Simulator(ModbusDevice(registers))).port
        tables = [
            ("[station]", {"id": "s1", "state_dir": "state", "step": f"{step}s"}),
            ("[mqtt]", {"url": url}),
            ("[model]", {"bundle": str(bundle.absolute())} if bundle else {}),
            ("[[alarm]]", {"name": "flood", "high": float(np.nanmedian(columns["level"][-LIVE:]))}),
        ]
        for at, name in enumerate(columns):
            sensor = modbus(port, channel=name, register=2 * at, unit=meaning(name).unit or "m")
            tables.append(("[[sensor]]", sensor))
        self.toml = self.folder / "station.toml"
        with self.toml.open("w") as file:
            for heading, keys in tables:
                print(
                    heading,
                    *(f"{k} = {json.dumps(v)}" for k, v in keys.items()),
                    sep="\n",
                    file=file,
                )
        self.settings = load_settings(self.toml)

    def history(self, end):
        table = np.column_stack(list(self.columns.values()))[:-LIVE].tolist()
        with (path := self.folder / "history.csv").open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["time", *self.columns])
            for age, row in enumerate(table, 1 - len(table)):
                writer.writerow([utc(end + age * self.step).isoformat(), *row])
        return path


def weather(site, now):
    """One run that lasts through the live steps, and on into the real time that follows."""
    times = [utc(now + lead * site.step) for lead in range(1, LIVE + 50)]
    members = [{"rain": [0.5] * len(times)}]
    return Weather(
        source="simulated", issued=utc(now), expires=times[-1], times=times, members=members
    )


def in_steps(site, heard):
    """Runs the last rows through a station that samples every minute, up to the present."""
    clock = ManualClock((time.time() // site.step - LIVE) * site.step)
    import_record(site.settings, site.history(clock.now()), clock)
    times, ticks, samples = [], [], site.settings.station.samples_per_step
    with Station(site.settings, clock) as station:
        issue = station.forecasting.issue

        def timed(*arguments):
            began = time.thread_time()
            if made := issue(*arguments):
                made.forecast.model_dump_json()
                times.append(time.thread_time() - began)
            return made

        station.forecasting.issue = timed
        station.link.wait_connected()
        station.tick()
        heard.until("components")
        if "rain" in site.columns:
            heard.link.deliver("forebay/v1/s1/weather", weather(site, clock.now()))
        written, began = psutil.Process().io_counters().write_bytes, clock.now()
        for site.row in range(-LIVE, 0):
            for _ in range(samples):
                clock.advance(site.step / samples)
                before = time.thread_time()
                station.tick()
            ticks.append(time.thread_time() - before)
            assert station.forecast.points and not station.forecasting.newest.failure
            wait_for(lambda: not station.store.backlog())
        written = psutil.Process().io_counters().write_bytes - written
    return {
        "step, median": f"{statistics.median(times[1:]) * 1e3:.2f} ms",
        "step, 95th percentile": f"{np.percentile(times[1:], 95) * 1e3:.2f} ms",
        "sensors to publishing, median": f"{statistics.median(ticks) * 1e3:.1f} ms",
        "written a day": f"{written / (clock.now() - began) * 86_400 / 1e6:.0f} MB",
    }


@contextmanager
def running(site, heard, cache):
    """`forebay run`, and a function that gives the seconds from its start to a message."""
    flush(heard.link)
    heard.messages.clear()
    began, environment = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": str(cache)}

    def until(kind, count=1):
        wait_for(lambda: len(heard.messages) >= count and len(heard.all(kind)) >= count, 600)
        used = sum(psutil.Process(process.pid).cpu_times()[:4])
        return f"{time.perf_counter() - began:.1f} s ({used:.1f} CPU)"

    command = [*FOREBAY, "run", site.toml]
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as process:
        try:
            yield psutil.Process(process.pid), until
        finally:
            process.terminate()


def resident(process):
    found = memory(process.pid)
    return f"{found.own_mb} ({found.resident_mb}) MB"


def in_real_time(site, heard, idle_s):
    with running(site, heard, site.folder / "cache") as (process, until):
        found = {
            "first start, to forecast": until("forecast"),
            "first start, to components": until("components"),
            "first start, own (resident) memory": resident(process),
        }
    with running(site, heard, site.folder / "cache") as (process, until):
        found["restart, to forecast"] = until("forecast")
        until("components")
        before = sum(process.cpu_times()[:2])
        time.sleep(idle_s)
        used = sum(process.cpu_times()[:2]) - before
        return found | {
            "idle CPU": f"{used / idle_s:.2%}",
            "own (resident) memory": resident(process),
        }


def command_time(*arguments):
    began = sum(os.times()[2:4])
    subprocess.run([*FOREBAY, *arguments], check=True, stdout=subprocess.DEVNULL)
    return f"{sum(os.times()[2:4]) - began:.1f} s CPU"


def at_scale(site, heard, cache, rows):
    found = {
        "import": command_time("import", site.toml, site.history(time.time() // 60 * 60 - 60)),
        "export": command_time("export", site.toml),
        "status": command_time("status", site.toml),
    }
    store, waiting = Store(site.settings.station.state_dir), rows // 20
    for _ in range(10):
        store.add([Entry(time.time() - 99, {"level": Measured(2.0, 1, 0)})] * (waiting // 10))
        store.commit()
    store.close()
    with running(site, heard, cache) as (process, until):
        found["start, to forecast"] = until("forecast")
        found["start, to a backlog of 5% sent"] = until("reading", waiting)
        until("components")
        return found | {"own (resident) memory": resident(process)}


def show(columns):
    print(f"\n{'':<32}", *(f"{name:>20}" for name in columns))
    for row in next(iter(columns.values())):
        print(f"{row:<32}", *(f"{column[row]:>20}" for column in columns.values()))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--record", type=Path)
    parser.add_argument("bundles", type=Path, nargs="*")
    parser.add_argument("--python", default=sys.executable, help="of the install to run")
    options = parser.parse_args()
    FOREBAY[0] = options.python
    if options.bundles and not options.record:
        parser.error("bundles need --record")
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("error"))
    with ExitStack() as stack:
        broker = Mosquitto(Path(stack.enter_context(tempfile.TemporaryDirectory()))).start()
        stack.callback(broker.stop)
        heard = stack.enter_context(Subscriber(broker.url))
        if options.record:
            with options.record.open() as file:
                channels = next(csv.reader(file))[1:]
            sites = {"base": Site(stack, broker.url, last_rows(options.record, channels), 3600)}
        else:
            columns = simulated(HISTORY + LIVE) | {"rain": np.zeros(HISTORY + LIVE)}
            sites = {"base": Site(stack, broker.url, columns, 900)}
        for path in options.bundles:
            manifest = read_bundle(path).manifest
            columns = last_rows(options.record, manifest.channel_names)
            sites[path.stem] = Site(stack, broker.url, columns, manifest.step, path)
        idle_s = 5 if options.quick else 60
        show({n: in_steps(s, heard) | in_real_time(s, heard, idle_s) for n, s in sites.items()})
        cache, large = sites["base"].folder / "cache", {}
        for rows in (10_000,) if options.quick else (100_000, 1_000_000):
            site = Site(stack, broker.url, simulated(rows + LIVE), 60)
            large[f"{rows:,} readings"] = at_scale(site, heard, cache, rows)
        show(large)


if __name__ == "__main__":
    main()
