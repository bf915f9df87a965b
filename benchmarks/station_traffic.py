"""A station's MQTT traffic in a day, with and without `metered`.

    python -m benchmarks.station_traffic

The station samples a simulated level and a rain counter every 15 minutes, has one alarm, and runs
the base model 24 steps ahead. Bytes are counted both ways, without TCP's and TLS's own.
"""

import json
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import structlog

from forebay_device.station.storage.importing import import_record
from tests.support.mosquitto import Mosquitto
from tests.support.relay import Relay
from tests.support.sensors import modbus
from tests.support.station import Rig, write_history

HISTORY, DAY = 600, 96


def a_day(metered):
    levels = (2 + np.cumsum(np.random.default_rng(0).normal(0, 0.005, HISTORY + DAY))).round(3)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        broker = Mosquitto(folder).start()
        stack.callback(broker.stop)
        relay = stack.enter_context(Relay(broker.port))
        rig = Rig(folder, broker.url, stack)
        gauge = {"channel": "rain", "address": 2, "type": "uint16", "unit": "mm", "counter": True}
        tables = {
            "station": {"metered": metered},
            "model": {"start_with": "base", "horizon": 24},
            "sensor": [modbus(rig.sensor.port), modbus(rig.sensor.port, **gauge)],
            "alarm": [{"name": "flood", "high": 4}],
        }
        rig.url, rig.level = relay.url, levels[HISTORY - 1]
        history = write_history(folder / "history.csv", levels[:HISTORY])
        import_record(rig.settings(**tables), history, rig.clock)
        rig.start(**tables)
        rig.heard.until("components")
        rig.drained()
        relay.bytes = 0
        rig.heard.messages.clear()
        for step, level in enumerate(levels[HISTORY:].tolist(), 1):
            issued = rig.step(level).model_dump(mode="json")["issued"]
            if not (metered and step % 48):
                rig.heard.until("components", lambda parts, issued=issued: parts["time"] == issued)
            rig.drained()
        kinds = Counter()
        for kind, message in rig.heard.messages:
            kinds[kind] += len(json.dumps(message, separators=(",", ":")))
        return {"all": relay.bytes, **dict(kinds.most_common())}


def main():
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("error"))
    for metered in False, True:
        sizes = (f"{kind} {size / 1e3:.0f}" for kind, size in a_day(metered).items())
        print(f"metered = {metered}, kB a day:", ", ".join(sizes))


if __name__ == "__main__":
    main()
