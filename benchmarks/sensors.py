"""Time of a poll, beside pymodbus's client on the same simulated Modbus server."""

import argparse
import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from pymodbus import FramerType
from pymodbus.client import ModbusSerialClient, ModbusTcpClient

from forebay_bridge import Poller, Sensors
from forebay_bridge.simulate import ModbusDevice, Simulator, StreamDevice

MOST_CHANNELS = 80


def _serve(path: Path | None, stream: bool, parent: Connection) -> None:
    modbus = ModbusDevice({(1, 2 * n): lambda: 2.345 for n in range(MOST_CHANNELS)})
    with Simulator(StreamDevice(lambda: b"R1234\r") if stream else modbus, path) as sim:
        parent.send(sim.port)
        parent.recv()


@contextmanager
def served(path: Path | None, stream: bool = False) -> Iterator[str]:
    """In another process, so that its work is not counted as the client's."""
    ours, theirs = multiprocessing.Pipe()
    server = multiprocessing.Process(target=_serve, args=(path, stream, theirs), daemon=True)
    server.start()
    yield ours.recv()
    ours.send(None)
    server.join()


def median_ms(poll: Callable[[], list[Any]], seconds: float) -> float:
    times: list[float] = []
    while sum(times) < seconds:
        began = time.perf_counter()
        values = poll()
        times.append(time.perf_counter() - began)
        assert all(abs(value - 2.345) < 1e-6 for value in values)
    return statistics.median(times) * 1000


def poller_of(tables: list[dict[str, Any]]) -> Poller:
    return Poller(TypeAdapter(Sensors).validate_python(tables))


def forebay_ms(port: str, channels: int, seconds: float) -> float:
    table = {"protocol": "modbus", "port": port, "function": 4, "type": "float32", "unit": "m"}
    tables = [{**table, "channel": f"level_{n}", "register": 2 * n} for n in range(channels)]
    with poller_of(tables) as poller:
        return median_ms(lambda: [s.value for s in poller.poll(0, 10).values()], seconds)


def pymodbus_ms(port: str, channels: int, seconds: float) -> float:
    client = (
        ModbusSerialClient(port, baudrate=9600)
        if port.startswith("/")
        else ModbusTcpClient("127.0.0.1", port=int(port.split(":")[2]), framer=FramerType.RTU)
    )

    def read(register: int) -> Any:
        words = client.read_input_registers(register, count=2).registers
        return client.convert_from_registers(words, client.DATATYPE.FLOAT32)

    with client:
        return median_ms(lambda: [read(2 * n) for n in range(channels)], seconds)


def idle_share(port: str, seconds: float) -> float:
    with poller_of([{"protocol": "maxbotix", "port": port, "channel": "level", "offset": 9}]) as p:
        p.poll(0, 10)
        began = time.process_time()
        time.sleep(seconds)
        return (time.process_time() - began) / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    seconds = 0.1 if parser.parse_args().quick else 0.7
    print(f"{'port':<16}{'channels':>9}{'Forebay ms':>12}{'pymodbus ms':>13}")
    with tempfile.TemporaryDirectory() as folder:
        for name, path in (("socket://", None), ("pty, 9600 baud", Path(folder) / "tty")):
            with served(path) as port:
                for channels in (1, 8, MOST_CHANNELS):
                    ours, theirs = (ms(port, channels, seconds) for ms in (forebay_ms, pymodbus_ms))
                    print(f"{name:<16}{channels:>9}{ours:>12.3f}{theirs:>13.3f}")
        with served(Path(folder) / "tty", stream=True) as port:
            print(
                f"Between polls, a 10 Hz stream takes {idle_share(port, 8 * seconds):.3%} of a core"
            )


if __name__ == "__main__":
    main()
